#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <memory>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <lamina/core/error.hpp>
#include <lamina/core/printable.hpp>

#include "console.hpp"

namespace lamina::cli {
namespace {

class ProgressBar {
 public:
  explicit ProgressBar(std::string verb) : verb_(std::move(verb)) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { end_line(); }

  void show(const Progress& progress) {
    using namespace std::chrono_literals;
    const bool finished = progress.done == progress.total && progress.total != 0;
    if (finished ? !shown_ : Clock::now() - last_ < (terminal_ ? 200ms : 2000ms)) return;
    last_ = Clock::now();
    shown_ = true;
    const double share = progress.total == 0
                             ? 0.0
                             : std::min(1.0, static_cast<double>(progress.done) / static_cast<double>(progress.total));
    std::string bar(static_cast<std::size_t>(share * 24), '#');
    bar.resize(24, '.');
    std::string_view item =
        progress.item.substr(progress.item.size() - std::min<std::size_t>(progress.item.size(), 34));
    while (!item.empty() && (item.front() & 0xC0) == 0x80) item.remove_prefix(1);  // The rest of a cut character.
    const std::string line = concat(verb_, " [", bar, "] ", fixed(100 * share, 0), "% ", printable(item));
    std::fprintf(stderr, terminal_ ? "\r%s\033[K" : "%s\n", line.c_str());
    if (finished) end_line();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void end_line() {
    if (std::exchange(shown_, false) && terminal_) std::fputc('\n', stderr);
  }

  std::string verb_;
  bool terminal_ = ::isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  Clock::time_point last_ = Clock::now();
};

}  // namespace

void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", stream == STDOUT_FILENO ? O_RDONLY : O_WRONLY);
  }
}

void print_to(std::FILE* stream, std::string_view text) {
  std::string shown;
  if (::isatty(::fileno(stream)) != 0) {
    if (text.ends_with('\r')) text.remove_suffix(1);  // Half of a line end, when an answer comes in pieces.
    text = shown = printable(text);
  }
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size() || std::fflush(stream) != 0) {
    throw FileError("cannot write to standard ", stream == stdout ? "output: " : "error: ", std::strerror(errno));
  }
}

void print(std::string_view text) { print_to(stdout, text); }

void note(std::string_view line) { std::fprintf(stderr, "%s\n", printable(line).c_str()); }

void show_notice(std::string_view line) { note(concat("lamina: ", line)); }

ProgressCallback progress_bar(const std::string& verb) {
  return [bar = std::make_shared<ProgressBar>(verb)](const Progress& progress) { bar->show(progress); };
}

std::string explain(const std::exception& error) {
  return concat(error.what(), dynamic_cast<const CapacityError*>(&error) != nullptr ? "; raise --context" : "");
}

std::string fixed(double value, int digits) {
  std::array<char, 400> text{};
  std::snprintf(text.data(), text.size(), "%.*f", digits, value);
  return text.data();
}

}  // namespace lamina::cli
