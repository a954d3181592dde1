#pragma once

#include <cstddef>
#include <string_view>

namespace lamina::detail {

/// The first character of some bytes. When it is not whole, `size` covers as much as could have begun one,
/// and `code` is U+FFFD.
struct Utf8Char {
  enum class Kind { whole, cut_short, invalid };
  Kind kind;
  std::size_t size;
  char32_t code = U'\uFFFD';
};

/// Follows table 3-7 of the Unicode standard. utf8proc cannot tell a character that is cut short from a bad one.
inline Utf8Char first_char(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) return {Utf8Char::Kind::whole, 1, lead};
  if (lead < 0xC2 || lead > 0xF4) return {Utf8Char::Kind::invalid, 1};
  const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7FU >> size);
  for (std::size_t at = 1; at < size; ++at, low = 0x80, high = 0xBF) {
    if (at == bytes.size()) return {Utf8Char::Kind::cut_short, at};
    const auto byte = static_cast<unsigned char>(bytes[at]);
    if (byte < low || byte > high) return {Utf8Char::Kind::invalid, at};
    code = code << 6 | (byte & 0x3FU);
  }
  return {Utf8Char::Kind::whole, size, code};
}

}  // namespace lamina::detail
