#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <sstream>
#include <utility>

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <lamina/core/error.hpp>
#include <lamina/pipelines/plain_text.hpp>

#include "command.hpp"
#include "console.hpp"
#include "input.hpp"

namespace lamina::cli {
namespace {

enum class Until { line_end, input_end };

/// Appends what `file` gives, a line end included.
void read_onto(std::string& bytes, std::FILE* file, const std::string& name, Until until) {
  const std::size_t limit = until == Until::line_end ? kMostLineBytes : kMostInputBytes;
  const bool typed = ::isatty(::fileno(file)) != 0;
  for (std::size_t column = 0; std::feof(file) == 0;) {
    const int byte = ::getc_unlocked(file);
    column = byte == '\n' ? 0 : column + 1;
    if (typed && column >= kMostTerminalBytes) throw InputError(kTerminalCutsLines);
    if (byte == '\n' && until == Until::line_end) return bytes.push_back('\n');
    if (byte != EOF) {
      if (bytes.size() >= limit) throw InputError(name, " is longer than the limit of ", limit >> 20, " MiB");
      bytes.push_back(static_cast<char>(byte));
    } else if (std::ferror(file) != 0) {
      if (errno != EAGAIN && errno != EINTR) throw FileError("cannot read ", name, ": ", std::strerror(errno));
      std::clearerr(file);
      pollfd idle{.fd = ::fileno(file), .events = POLLIN};  // Whoever shares the pipe has made it non-blocking.
      ::poll(&idle, 1, -1);
    }
  }
}

}  // namespace

std::string read_input(const std::string& name) {
  std::error_code ignored;
  if (name != "-" && std::filesystem::is_directory(name, ignored))
    throw FileError(name, ": expected a text file, not a folder");
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> opened(name == "-" ? nullptr : std::fopen(name.c_str(), "rbe"));
  if (name != "-" && !opened) throw FileError(name, ": cannot open: ", std::strerror(errno));
  std::string bytes;
  read_onto(bytes, opened ? opened.get() : stdin, input_name(name), Until::input_end);
  return bytes;
}

std::string input_path(const std::string& name) { return name == "-" ? "/dev/stdin" : name; }

std::string input_name(const std::string& name) { return name == "-" ? "standard input" : name; }

bool is_live(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::is_other(input_path(name), ignored);
}

std::optional<std::string> InputLines::next() {
  // Not find_first_of(), which clang 19 optimises wrongly for a constant set with bytes above 127.
  const auto never_in_utf8 = [](unsigned char byte) { return byte == 0 || byte >= 0xFE; };
  while (decoded_.empty() && std::feof(stdin) == 0) {
    const std::string name = concat("line ", ++lines_read_, " of standard input");
    std::string bytes;
    read_onto(bytes, stdin, name, Until::line_end);
    // UTF-16 cannot be cut at a byte. It starts with one that no UTF-8 text has.
    const bool whole = lines_read_ == 1 && std::ranges::any_of(bytes, never_in_utf8);
    if (whole) read_onto(bytes, stdin, "standard input", Until::input_end);
    std::istringstream text(decoded_text(bytes, whole ? "standard input" : name));
    for (std::string line; std::getline(text, line);) decoded_.push_back(std::move(line));
  }
  if (decoded_.empty()) return std::nullopt;
  std::string line = std::move(decoded_.front());
  decoded_.pop_front();
  return line;
}

bool tell_of_unread_input(const char* flag) {
  int waiting = 0;
  if (::isatty(STDIN_FILENO) != 0 || ::ioctl(STDIN_FILENO, FIONREAD, &waiting) != 0 || waiting <= 0) return false;
  show_notice(concat("standard input has text, which is not read, as ", flag, " takes its place"));
  return true;
}

void refuse_terminal_input() {
  if (::isatty(STDIN_FILENO) != 0) throw UsageError("- stands for binary data in a pipe, and this is a terminal");
}

}  // namespace lamina::cli
