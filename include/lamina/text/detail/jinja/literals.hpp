#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <lamina/text/detail/jinja/value.hpp>

// Strings and numbers as Python spells them.
namespace lamina::text::detail::jinja {

inline bool is_digit(char32_t code) { return code >= '0' && code <= '9'; }

inline bool is_name_character(char32_t code) {
  return is_digit(code) || code == '_' || (code >= 'a' && code <= 'z') || (code >= 'A' && code <= 'Z');
}

/// The number that all of `text` spells. `base` is given for an integer, or not at all.
template <class Number, class... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  text = trim(text, is_python_space);
  const std::string digits = replace_all(text.substr(text.starts_with('+') ? 1 : 0), "_", "");
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base...);
  if (end != digits.data() + digits.size() || text.starts_with('_') || text.ends_with('_')) return std::nullopt;
  if (error == std::errc::result_out_of_range) throw Fault("the number ", text.substr(0, 40), " is out of range");
  return error == std::errc() ? std::optional(number) : std::nullopt;
}

/// The base that a prefix such as 0x gives, or 10.
inline int base_of(std::string_view number) {
  const std::string prefix = lower_case(number.substr(0, 2));
  return prefix == "0x" ? 16 : prefix == "0o" ? 8 : prefix == "0b" ? 2 : 10;
}

/// Takes the number that starts `rest`. After a dot it is an index, as in `pair.0.1`, and has no fraction.
inline Value take_number(std::string_view& rest, bool after_dot) {
  const auto digit_at = [&](std::size_t at) {
    return at < rest.size() && is_digit(static_cast<unsigned char>(rest[at]));
  };
  const auto end_of_digits = [&](std::size_t at) {
    return std::min(rest.find_first_not_of("0123456789_", at), rest.size());
  };
  const int base = base_of(rest);
  const std::size_t whole = base == 10 ? end_of_digits(0) : rest.size() - trim_start(rest, is_name_character).size();
  std::size_t end = whole;
  if (base == 10 && !after_dot) {
    if (digit_at(end + 1) && rest[end] == '.') end = end_of_digits(end + 1);
    const std::string mark = lower_case(rest.substr(end, 2));
    const std::size_t exponent = end + (mark == "e+" || mark == "e-" ? 2 : 1);
    if (mark.starts_with('e') && digit_at(exponent)) end = end_of_digits(exponent);
  }
  const std::string_view spelling = rest.substr(0, end);
  rest.remove_prefix(end);
  if (end != whole) {
    if (const auto real = parse_number<double>(spelling)) return Value::real(*real);
  } else if (const auto integer = parse_number<Integer>(spelling.substr(base == 10 ? 0 : 2), base)) {
    return Value::integer(*integer);
  }
  throw Fault("'", spelling.substr(0, 40), "' is not a number");
}

/// Takes what follows a backslash, and appends what it means.
inline void take_escape(std::string_view& rest, std::string& text) {
  const char letter = rest.front();
  if (const std::size_t which = std::string_view("\n\\'\"abfnrtv").find(letter); which != kNowhere) {
    if (letter != '\n') text += " \\'\"\a\b\f\n\r\t\v"[which];
    return rest.remove_prefix(1);
  }
  if (letter == 'N') throw Unsupported("the escape \\N is not implemented");
  const bool octal = letter >= '0' && letter <= '7';
  const std::size_t size = octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  if (size == 0) return text.push_back('\\');
  rest.remove_prefix(octal ? 0 : 1);
  std::uint32_t code = 0;
  const char* end = std::from_chars(rest.data(), rest.data() + std::min(size, rest.size()), code, octal ? 8 : 16).ptr;
  const auto used = static_cast<std::size_t>(end - rest.data());
  if ((!octal && used != size) || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) {
    throw Fault("an escape in a string does not name a character");
  }
  append_char(text, code);
  rest.remove_prefix(used);
}

/// Takes the quoted string that starts `rest`.
inline std::string take_string(std::string_view& rest) {
  const char quote = rest.front();
  std::string text;
  for (rest.remove_prefix(1); !rest.empty();) {
    const char next = rest.front();
    rest.remove_prefix(1);
    if (next == quote) return text;
    if (next == '\\' && !rest.empty()) {
      take_escape(rest, text);
    } else {
      text += next;
    }
  }
  throw Fault("a string is not closed");
}

}  // namespace lamina::text::detail::jinja
