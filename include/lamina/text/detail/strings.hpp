#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <lamina/core/detail/strings.hpp>
#include <lamina/core/detail/utf8.hpp>
#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>

namespace lamina::text::detail {

// This namespace hides lamina::detail, whose helpers for strings and files the whole component uses.
using namespace lamina::detail;

/// The bytes from `begin` up to `end`.
struct Range {
  std::size_t begin, end;

  std::string_view of(std::string_view text) const { return text.substr(begin, end - begin); }
};

inline bool is_utf8(std::string_view bytes) {
  while (!bytes.empty() && first_char(bytes).kind == Utf8Char::Kind::whole) bytes.remove_prefix(first_char(bytes).size);
  return bytes.empty();
}

/// Calls `visit(line, number)`, counting from 1. A line ends with LF or CRLF, which it does not include.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  for (Index number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    visit(line, number);
  }
}

inline std::optional<std::string> decode_base64(std::string_view text) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::size_t bits = 0, count = 0;
  for (const char letter : text.substr(0, text.find_last_not_of('=') + 1)) {
    const std::size_t value = alphabet.find(letter);
    if (value == std::string_view::npos) return std::nullopt;
    bits = bits << 6 | value;
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

}  // namespace lamina::text::detail
