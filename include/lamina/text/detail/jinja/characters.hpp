#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include <utf8proc.h>

#include <lamina/text/detail/jinja/text.hpp>

// Classes and cases of characters, as Python's str has them.
namespace lamina::text::detail::jinja {

inline utf8proc_category_t category(char32_t code) { return utf8proc_category(static_cast<utf8proc_int32_t>(code)); }
inline bool is_upper(char32_t code) { return category(code) == UTF8PROC_CATEGORY_LU; }
inline bool is_lower(char32_t code) { return category(code) == UTF8PROC_CATEGORY_LL; }
inline bool is_cased(char32_t code) {
  return is_upper(code) || is_lower(code) || category(code) == UTF8PROC_CATEGORY_LT;
}
inline bool is_decimal(char32_t code) { return category(code) == UTF8PROC_CATEGORY_ND; }
inline bool is_letter(char32_t code) {
  return category(code) >= UTF8PROC_CATEGORY_LU && category(code) <= UTF8PROC_CATEGORY_LO;
}
inline bool is_alphanumeric(char32_t code) {
  return is_letter(code) || (category(code) >= UTF8PROC_CATEGORY_ND && category(code) <= UTF8PROC_CATEGORY_NO);
}
inline bool is_printable(char32_t code) {
  return code == ' ' || (category(code) != UTF8PROC_CATEGORY_CN && category(code) < UTF8PROC_CATEGORY_ZS);
}

inline bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

inline std::size_t count_characters(std::string_view text) {
  std::size_t count = 0;
  for (const char byte : text) count += starts_character(byte) ? 1 : 0;
  return count;
}

/// The byte at which character `index` starts, or the size if there are too few.
inline std::size_t offset_of(std::string_view text, std::size_t index) {
  std::size_t at = 0;
  for (; index > 0 && at < text.size(); --index) at += first_char(text.substr(at)).size;
  return at;
}

enum class Case { lower, upper, title };

/// Appends the character `code`, which is at byte `at` of `text`, in another case.
inline void append_in_case(std::string& out, Case wanted, char32_t code, std::string_view text, std::size_t at) {
  const auto point = static_cast<utf8proc_int32_t>(code);
  if (wanted == Case::lower) {
    const bool ends_word = code == U'Σ' && at > 0 && is_cased(last_char(text.substr(0, at)).code) &&
                           (at + 2 == text.size() || !is_cased(first_char(text.substr(at + 2)).code));
    append_char(out, ends_word ? U'ς' : static_cast<char32_t>(utf8proc_tolower(point)));
    if (code == U'İ') append_char(out, U'\u0307');
    return;
  }
  // A small letter with no capital of its own, such as ß or a ligature, takes those of the letters that it folds to.
  std::array<utf8proc_int32_t, 4> parts{};
  auto count = is_lower(code) ? utf8proc_decompose_char(point, parts.data(), 4, UTF8PROC_CASEFOLD, nullptr) : 1;
  if (count <= 1) {
    parts[0] = point;
    count = 1;
  }
  for (std::size_t part = 0; part < static_cast<std::size_t>(count); ++part) {
    const utf8proc_int32_t letter = parts[part];
    const utf8proc_int32_t titled = part == 0 ? utf8proc_totitle(letter) : letter;
    append_char(out, static_cast<char32_t>(wanted == Case::upper ? utf8proc_toupper(letter) : titled));
  }
}

inline constexpr char32_t kNoCharacter = 0xFFFFFFFF;

/// `choose(previous)` gives the case of a character from the one before it, which is kNoCharacter for the first.
inline Text in_case(const Text& text, Case (*choose)(char32_t previous)) {
  char32_t previous = kNoCharacter;
  return text.rewritten([&](std::string& out, char32_t code, std::size_t at) {
    append_in_case(out, choose(previous), code, text.view(), at);
    previous = code;
  });
}

inline Text lowered(const Text& text) {
  return in_case(text, [](char32_t /*previous*/) { return Case::lower; });
}

/// Appends a backslash, `letter` and `digits` hexadecimal digits.
inline void append_escape(std::string& out, char letter, char32_t code, int digits) {
  out += {'\\', letter};
  while (digits-- > 0) out += "0123456789abcdef"[code >> (4 * digits) & 15];
}

inline Text escaped_for_html(const Text& text) {
  return text.rewritten([](std::string& out, char32_t code, std::size_t /*at*/) {
    constexpr std::array<std::string_view, 5> entities{"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
    const std::size_t which = std::u32string_view(U"&<>'\"").find(code);
    if (which == kNowhere) return append_char(out, code);
    out += entities[which];
  });
}

}  // namespace lamina::text::detail::jinja
