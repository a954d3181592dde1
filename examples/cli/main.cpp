#include <csignal>
#include <cstdio>
#include <exception>
#include <new>
#include <string>

#include <CLI/CLI.hpp>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <lamina/backends/cpu.hpp>

#include "common.hpp"

namespace lamina::cli {
namespace {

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
    const auto take = [&value, name, range](const T& given) {
      if (!(given >= range.least && given <= range.most)) {
        throw CLI::ValidationError(name, concat("expected ", range.least, " to ", range.most));
      }
      value = given;
    };
    app_.add_option_function<T>(name, take, help);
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
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (app.get_subcommands().empty()) throw UsageError("a command is needed\n" + app.help());
  return registry<CommandEntry>().at(app.get_subcommands().front()->get_name()).command->run();
}

int fail(const char* message, int status) {
  std::fprintf(stderr, "lamina: %s\n", message);
  return status;
}

}  // namespace
}  // namespace lamina::cli

int main(int argc, char** argv) {
  // A closed pipe or a size limit then fails the write, which gets a message and cleans up.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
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
