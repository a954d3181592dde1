#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <lamina/core/error.hpp>

namespace lamina::text::detail {

/// The first character of some bytes. When it is not whole, `size` covers as much as could have begun one.
struct Utf8Char {
  enum class Kind { whole, cut_short, invalid };
  Kind kind;
  std::size_t size;
  char32_t code = 0;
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

/// The last character of valid text that is not empty.
inline Utf8Char last_char(std::string_view text) {
  std::size_t at = text.size() - 1;
  while (at > 0 && (static_cast<unsigned char>(text[at]) & 0xC0) == 0x80) --at;
  return first_char(text.substr(at));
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

inline void require_utf8(std::string_view text, std::string_view what) {
  for (std::size_t at = 0; at < text.size();) {
    const Utf8Char next = first_char(text.substr(at));
    if (next.kind != Utf8Char::Kind::whole) throw InputError(what, " is not valid UTF-8 at byte offset ", at);
    at += next.size;
  }
}

/// Moves the finished characters of `bytes` to the result, with U+FFFD for bad ones. At the end nothing is left.
inline std::string take_characters(std::string& bytes, bool at_end) {
  std::string text;
  std::size_t at = 0;
  while (at < bytes.size()) {
    const Utf8Char next = first_char(std::string_view(bytes).substr(at));
    if (next.kind == Utf8Char::Kind::cut_short && !at_end) break;
    append_char(text, next.kind == Utf8Char::Kind::whole ? next.code : U'\uFFFD');
    at += next.size;
  }
  bytes.erase(0, at);
  return text;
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

}  // namespace lamina::text::detail
