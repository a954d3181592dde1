#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace lamina {
namespace detail {

inline void append(std::string& text, std::string_view part) { text += part; }

template <std::same_as<std::filesystem::path> Path>
void append(std::string& text, const Path& path) {
  text += path.string();
}

template <class Number>
  requires std::is_arithmetic_v<Number>
void append(std::string& text, Number number) {
  if constexpr (std::same_as<Number, char>) {
    text += number;
  } else if constexpr (std::same_as<Number, bool>) {
    text += number ? "true" : "false";
  } else {
    std::array<char, 32> digits{};
    text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  }
}

/// Joins strings, paths and numbers, whatever the locale.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

}  // namespace detail

/// The base of everything that lamina throws. The message is the constructor's arguments, joined.
class Error : public std::runtime_error {
 public:
  template <class First, class... Rest>
    requires(!std::derived_from<First, std::exception>)
  explicit Error(const First& first, const Rest&... rest) : std::runtime_error(detail::concat(first, rest...)) {}
};

/// A file is missing, damaged, or cannot be read or written.
class FileError : public Error {
 public:
  using Error::Error;
};

/// A field of a config is missing, out of range, or asks for something that is not implemented.
class ConfigError : public Error {
 public:
  using Error::Error;
};

/// An argument is wrong: a shape, an id, an option, or more rows than a state has room for.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The machine cannot supply what is needed: memory, threads or a device.
class ResourceError : public Error {
 public:
  using Error::Error;
};

}  // namespace lamina
