#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>

#include <lamina/core/detail/utf8.hpp>

namespace lamina::detail {

/// Unicode's White_Space property.
constexpr bool is_white_space(char32_t code) {
  return (code >= '\t' && code <= '\r') || (code >= 0x2000 && code <= 0x200A) ||
         std::u32string_view(U" \x85\u00A0\u1680\u2028\u2029\u202F\u205F\u3000").find(code) != std::string_view::npos;
}

/// As Python's str.isspace, which also counts the four separator controls.
constexpr bool is_python_space(char32_t code) { return is_white_space(code) || (code >= 0x1C && code <= 0x1F); }

/// UTF-8 or UTF-32 `text` without the leading characters for which `drop(code)` holds.
template <class Char, std::predicate<char32_t> Drop>
std::basic_string_view<Char> trim_start(std::basic_string_view<Char> text, Drop drop) {
  if constexpr (std::same_as<Char, char32_t>) {
    while (!text.empty() && drop(text.front())) text.remove_prefix(1);
  } else {
    while (!text.empty() && drop(first_char(text).code)) text.remove_prefix(first_char(text).size);
  }
  return text;
}

/// As trim_start, at the other end.
template <class Char, std::predicate<char32_t> Drop>
std::basic_string_view<Char> trim_end(std::basic_string_view<Char> text, Drop drop) {
  if constexpr (std::same_as<Char, char32_t>) {
    while (!text.empty() && drop(text.back())) text.remove_suffix(1);
  } else {
    while (!text.empty() && drop(last_char(text).code)) text.remove_suffix(last_char(text).size);
  }
  return text;
}

template <class Char, std::predicate<char32_t> Drop>
std::basic_string_view<Char> trim(std::basic_string_view<Char> text, Drop drop) {
  return trim_end(trim_start(text, drop), drop);
}

/// `text` without the ASCII characters of `unwanted` at either end.
inline std::string_view trim(std::string_view text, std::string_view unwanted = " \t\r\n") {
  return trim(text,
              [&](char32_t code) { return code < 0x80 && unwanted.find(static_cast<char>(code)) != unwanted.npos; });
}

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// `from` must not be empty.
inline std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (std::size_t at = 0; (at = text.find(from)) != std::string_view::npos; text.remove_prefix(at + from.size())) {
    replaced.append(text.substr(0, at)).append(to);
  }
  return replaced += text;
}

/// Changes only ASCII letters, whatever the locale.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

}  // namespace lamina::detail
