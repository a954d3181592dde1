#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <lamina/core/detail/utf8_char.hpp>
#include <lamina/core/error.hpp>

namespace lamina::detail {

/// The last character of bytes that are not empty.
inline Utf8Char last_char(std::string_view bytes) {
  std::size_t at = bytes.size() - 1;
  while (at > 0 && (static_cast<unsigned char>(bytes[at]) & 0xC0) == 0x80) --at;
  const Utf8Char last = first_char(bytes.substr(at));
  return at + last.size == bytes.size() ? last : Utf8Char{Utf8Char::Kind::invalid, 1};
}

inline void append_char(std::string& text, char32_t code) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((tail == 0 ? 0U : 0xFF80U >> tail) | code >> (6 * tail));
  for (int left = tail - 1; left >= 0; --left) text += static_cast<char>(0x80 | (code >> (6 * left) & 0x3F));
}

/// Calls `visit(bytes, code)` for each character of valid text.
template <class Visit>
void for_each_char(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const Utf8Char next = first_char(text);
    visit(text.substr(0, next.size), next.code);
    text.remove_prefix(next.size);
  }
}

/// Throws an InputError that calls the text `what`.
inline void require_utf8(std::string_view text, std::string_view what) {
  for (std::size_t at = 0; at < text.size();) {
    const Utf8Char next = first_char(text.substr(at));
    if (next.kind != Utf8Char::Kind::whole) throw InputError(what, " is not valid UTF-8 at byte offset ", at);
    at += next.size;
  }
}

/// Moves the finished characters of `bytes` to `text`, with U+FFFD for bad ones. At the end nothing is left.
inline void move_characters(std::string& bytes, bool at_end, std::string& text) {
  std::size_t at = 0, copied = 0;
  while (at < bytes.size()) {
    if (static_cast<unsigned char>(bytes[at]) < 0x80) {
      ++at;
      continue;
    }
    const Utf8Char next = first_char({bytes.data() + at, bytes.size() - at});
    if (next.kind == Utf8Char::Kind::cut_short && !at_end) break;
    if (next.kind != Utf8Char::Kind::whole) {
      append_char(text.append(bytes, copied, at - copied), next.code);
      copied = at + next.size;
    }
    at += next.size;
  }
  text.append(bytes, copied, at - copied);
  bytes.erase(0, at);
}

}  // namespace lamina::detail
