// hub_probe NAME [model|tokenizer|adapter [REVISION [CANCEL_AT_BYTES]]]
// Prints a line for each progress report and then the folder, or the error's class and message on standard error.
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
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
  std::cout << lamina::hub::resolve(args.at(0), options).string() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << class_of(error) << ": " << error.what() << '\n';
  return 1;
}
