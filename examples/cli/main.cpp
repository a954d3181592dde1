#include <cerrno>
#include <concepts>
#include <cstdlib>
#include <exception>
#include <new>
#include <sstream>
#include <string>

#include <CLI/CLI.hpp>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <lamina/backends/cpu.hpp>

#include "common.hpp"
#include "signals.hpp"

namespace lamina::cli {
namespace {

/// CLI11 would read no text as 0, and 010 as eight.
template <class T>
std::optional<T> parse_number(const std::string& text) {
  char* end = nullptr;
  errno = 0;
  T value{};
  if constexpr (std::integral<T>) {
    value = std::strtoll(text.c_str(), &end, text.starts_with("0x") || text.starts_with("0X") ? 16 : 10);
  } else {
    value = std::strtod(text.c_str(), &end);
  }
  return end != text.c_str() && *end == '\0' && errno == 0 ? std::optional(value) : std::nullopt;
}

class ParserFlags : public Flags {
 public:
  explicit ParserFlags(CLI::App& app) : app_(app) {}

  void flag(const std::string& name, bool& value, const std::string& help) override {
    app_.add_flag(name, value, help);
  }

  void text(const std::string& name, std::string& value, const std::string& help, bool required) override {
    // An empty value, as from an unset shell variable, would otherwise read as no flag at all.
    const auto refuse_empty = [](const std::string& given) { return std::string(given.empty() ? "it is empty" : ""); };
    app_.add_option(name, value, help)->required(required || name[0] != '-')->check(refuse_empty);
  }

  void text(const std::string& name, std::optional<std::string>& value, const std::string& help) override {
    app_.add_option_function<std::string>(name, [&value](const std::string& given) { value = given; }, help);
  }

  void texts(const std::string& name, std::vector<std::string>& values, const std::string& help) override {
    app_.add_option(name, values, help)->required(name[0] != '-')->allow_extra_args(name[0] != '-');
  }

  void choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
              const std::string& help) override {
    app_.add_option(name, value, help)->check(CLI::IsMember(choices))->required(name[0] != '-')->capture_default_str();
  }

  void whole(const std::string& name, std::optional<Index>& value, Range<Index> range,
             const std::string& help) override {
    bounded(name, value, range, help);
  }

  void number(const std::string& name, std::optional<double>& value, Range<double> range,
              const std::string& help) override {
    bounded(name, value, range, help);
  }

 private:
  template <class T>
  void bounded(const std::string& name, std::optional<T>& value, Range<T> range, const std::string& help) {
    constexpr bool whole = std::integral<T>;
    const auto take = [&value, name, range](const std::string& given) {
      value = parse_number<T>(given);
      if (value && *value >= range.least && *value <= range.most) return;
      throw CLI::ValidationError(name, concat("expected a ", whole ? "whole " : "", "number from ", range.least, " to ",
                                              range.most, ", not \"", given, '"'));
    };
    app_.add_option_function<std::string>(name, take, help)->type_name(whole ? "INT" : "FLOAT");
  }

  CLI::App& app_;
};

int run(int argc, char** argv) {
  CLI::App app("Runs language and speech models from Hugging Face folders, as they are.", "lamina");
  app.set_version_flag("--version",
                       [] { return "lamina " LAMINA_VERSION " (" + std::string(Cpu::instruction_set()) + ")"; });
  app.require_subcommand(0, 1);
  for (auto& [name, entry] : registry<CommandEntry>()) {
    ParserFlags flags(*app.add_subcommand(name, entry.summary));
    entry.command->declare(flags);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream text;  // It may quote the arguments.
    if (app.exit(error, text, text) == 0) return print(text.str()), 0;
    note(text.str().substr(0, text.str().find_last_not_of('\n') + 1));
    return 2;
  }
  if (app.get_subcommands().empty()) throw UsageError("a command is needed\n" + app.help());
  return registry<CommandEntry>().at(app.get_subcommands().front()->get_name()).command->run();
}

int fail(const char* message, int status) {
  show_notice(message);
  return status;
}

}  // namespace
}  // namespace lamina::cli

int main(int argc, char** argv) {
  lamina::cli::reserve_standard_streams();
  lamina::cli::handle_file_signals();
#ifdef __GLIBC__
  ::mallopt(M_ARENA_MAX, 1);  // Or each thread that allocates reserves 64 MB of address space.
#endif
  try {
    return lamina::cli::run(argc, argv);
  } catch (const lamina::cli::UsageError& error) {
    return lamina::cli::fail(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return lamina::cli::fail("out of memory", 1);
  } catch (const std::exception& error) {
    return lamina::cli::fail(lamina::cli::explain(error).c_str(), 1);
  }
}
