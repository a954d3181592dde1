#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <filesystem>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include <lamina/core/printable.hpp>

namespace lamina {
namespace detail {

/// A borrowed string, path or number. Its type is erased, so that the many places that throw share one routine.
class TextPart {
 public:
  explicit TextPart(const char* text) : value_(text), append_(append_letters) {}

  template <class T>
    requires(!std::is_convertible_v<const T&, const char*>)
  explicit TextPart(const T& value) : value_(&value), append_(append_value<T>) {}

  void append_to(std::string& text) const { append_(text, value_); }

 private:
  static void append_letters(std::string& text, const void* letters) { text += static_cast<const char*>(letters); }

  template <class T>
  static void append_value(std::string& text, const void* erased) {
    const T& value = *static_cast<const T*>(erased);
    if constexpr (std::same_as<T, std::filesystem::path>) {
      text += value.native();
    } else if constexpr (std::same_as<T, char>) {
      text += value;
    } else if constexpr (std::same_as<T, bool>) {
      text += value ? "true" : "false";
    } else if constexpr (std::is_arithmetic_v<T>) {
      std::array<char, 32> digits{};
      const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
      text.append(digits.data(), end - digits.data());
    } else {
      text += std::string_view(value);
    }
  }

  const void* value_;
  void (*append_)(std::string& text, const void* value);
};

[[gnu::noinline]] inline std::string join_parts(std::initializer_list<TextPart> parts) {
  std::string text;
  for (const TextPart& part : parts) part.append_to(text);
  return text;
}

/// Joins strings, paths and numbers, whatever the locale.
template <class... Parts>
std::string concat(const Parts&... parts) {
  return join_parts({TextPart(parts)...});
}

}  // namespace detail

/// The base of everything that lamina throws. The message is the constructor's arguments, joined and made printable().
class Error : public std::runtime_error {
 public:
  template <class First, class... Rest>
    requires(!std::derived_from<First, std::exception>)
  explicit Error(const First& first, const Rest&... rest)
      : Error(Parts{}, {detail::TextPart(first), detail::TextPart(rest)...}) {}

 private:
  struct Parts {};

  [[gnu::cold, gnu::noinline]] Error(Parts /*tag*/, std::initializer_list<detail::TextPart> parts)
      : std::runtime_error(printable(detail::join_parts(parts))) {}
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

/// An input needs more positions than a pipeline's or an engine's capacity.
class CapacityError : public InputError {
 public:
  using InputError::InputError;
};

/// The machine cannot supply what is needed: memory, threads or a device.
class ResourceError : public Error {
 public:
  using Error::Error;
};

}  // namespace lamina
