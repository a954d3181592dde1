// hub_probe NAME [model|tokenizer|adapter [REVISION [CANCEL_AT_BYTES]]]
// Prints a line for each progress report, notice and pause and then the folder, or the error's class and message
// on standard error.
#include <ctime>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/hub/resolve.hpp>

namespace {

const char* class_of(const std::exception& error) {
  if (dynamic_cast<const lamina::hub::HubError*>(&error) != nullptr) return "HubError";
  if (dynamic_cast<const lamina::FileError*>(&error) != nullptr) return "FileError";
  if (dynamic_cast<const lamina::Error*>(&error) != nullptr) return "Error";
  return "foreign";
}

}  // namespace

// The linker sends the library's pauses here. Each is reported in milliseconds, and lasts 20: a process that polls a
// lock much faster could fill its pipe before the test reads it.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" int __real_nanosleep(const timespec* asked, timespec* left);
extern "C" int __wrap_nanosleep(const timespec* asked, timespec* left) {
  std::cout << "pause " << asked->tv_sec * 1000 + asked->tv_nsec / 1'000'000 << '\n';
  const timespec brief{.tv_sec = 0, .tv_nsec = 20'000'000};
  return __real_nanosleep(&brief, left);
}
// NOLINTEND(readability-identifier-naming)

int main(int argc, char** argv) try {
  using lamina::hub::Files;
  const std::vector<std::string> args(argv + 1, argv + argc);
  lamina::hub::Options options;
  if (args.size() > 1 && args[1] != "model") options.files = args[1] == "adapter" ? Files::adapter : Files::tokenizer;
  if (args.size() > 2) options.revision = args[2];
  options.progress = [&](const lamina::Progress& progress) {
    std::cout << progress.done << ' ' << progress.total << ' ' << progress.item << '\n' << std::flush;
    if (args.size() > 3 && progress.done >= std::stoull(args[3])) throw std::runtime_error("cancelled");
  };
  options.notice = [](std::string_view line) { std::cout << "notice " << line << '\n'; };
  std::cout << lamina::hub::resolve(args.at(0), options).string() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << class_of(error) << ": " << error.what() << '\n';
  return 1;
}
