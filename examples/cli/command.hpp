#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <lamina/core/types.hpp>

namespace lamina::cli {

/// Ends the program with status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class T>
struct Range {
  T least;
  T most;
};

/// Declares a command's arguments. A name with no dash is a positional one, which is required. The parser behind it
/// is slow to compile, so only main.cpp sees it.
class Flags {
 public:
  virtual ~Flags() = default;

  virtual void flag(const std::string& name, bool& value, const std::string& help) = 0;
  virtual void text(const std::string& name, std::string& value, const std::string& help, bool required = false) = 0;
  virtual void text(const std::string& name, std::optional<std::string>& value, const std::string& help) = 0;
  virtual void texts(const std::string& name, std::vector<std::string>& values, const std::string& help) = 0;
  virtual void choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                      const std::string& help) = 0;
  virtual void whole(const std::string& name, std::optional<Index>& value, Range<Index> range,
                     const std::string& help) = 0;
  virtual void number(const std::string& name, std::optional<double>& value, Range<double> range,
                      const std::string& help) = 0;
};

class Command {
 public:
  virtual ~Command() = default;

  virtual void declare(Flags& flags) = 0;

  /// Returns the exit status.
  virtual int run() = 0;
};

struct CommandEntry {
  std::string summary;
  std::unique_ptr<Command> command;
};

/// What the program's object files have registered, by name.
template <class Entry>
std::map<std::string, Entry>& registry() {
  static std::map<std::string, Entry> entries;
  return entries;
}

/// For the initialiser of a constant at namespace scope.
template <class Kind>
bool add_command(const char* name, const char* summary) noexcept {
  return registry<CommandEntry>().emplace(name, CommandEntry{summary, std::make_unique<Kind>()}).second;
}

}  // namespace lamina::cli
