#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <vector>

#include <lamina/core/detail/json.hpp>

namespace lamina::detail::json {

inline bool is_whole(const Json& number) { return std::floor(number.get<double>()) == number.get<double>(); }

/// An integer that 64 bits cannot hold has been rounded, and can no longer be told from a number that was not.
inline bool may_be_rounded(const Json& number) {
  return number.is_number_float() && std::abs(number.get<double>()) >= 0x1p63;
}

inline std::string shortest_spelling(double value, std::chars_format format) {
  std::array<char, 400> text{};  // The least double has 324 places.
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value, format).ptr};
}

/// The ways in which Python writes a number, as an int and as a float. Equal numbers get the same ones.
inline std::vector<std::string> spellings_of(const Json& number, bool integers_take_point) {
  const auto value = number.get<double>();
  const bool has_exponent = value != 0 && (std::abs(value) < 1e-4 || std::abs(value) >= 1e16);
  const std::string plain = shortest_spelling(value, std::chars_format::fixed);
  const std::string as_float = has_exponent       ? shortest_spelling(value, std::chars_format::scientific)
                               : is_whole(number) ? plain + ".0"
                                                  : plain;
  if (!is_whole(number)) return {as_float};
  if (value == 0) {
    return integers_take_point ? std::vector<std::string>{"0", "0.0", "-0.0"} : std::vector<std::string>{"0"};
  }
  const std::string as_integer = number.is_number_float() ? plain : number.dump();
  if (!integers_take_point || as_integer != plain) return {as_integer};
  return {as_integer, as_float};
}

}  // namespace lamina::detail::json
