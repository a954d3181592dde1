#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/detail/strings.hpp>

// The little of Unicode that the length limits need, so that the model does without the text component's libraries.
namespace lamina::detail::tts {

using Text = std::u32string_view;

inline std::u32string to_code_points(std::string_view text) {
  require_utf8(text, "the text");
  std::u32string codes;
  for_each_char(text, [&](std::string_view /*bytes*/, char32_t code) { codes += code; });
  return codes;
}

inline std::string to_utf8(Text text) {
  std::string bytes;
  for (const char32_t code : text) append_char(bytes, code);
  return bytes;
}

constexpr bool within(char32_t code, char32_t first, char32_t last) { return code >= first && code <= last; }
constexpr bool is_one_of(char32_t code, Text set) { return set.find(code) != Text::npos; }

constexpr bool is_latin(char32_t code) { return within(code, 'a', 'z') || within(code, 'A', 'Z'); }

/// The blocks from Devanagari to Sinhala, of 128 code points each.
constexpr bool is_indic(char32_t code) { return within(code, 0x900, 0xDFF); }

constexpr bool is_digit(char32_t code) {
  return within(code, '0', '9') || (is_indic(code) && within(code % 128, 0x66, 0x6F)) || within(code, 0x660, 0x669) ||
         within(code, 0x6F0, 0x6F9) || within(code, 0xFF10, 0xFF19) || is_one_of(code, U"\u00B2\u00B3\u00B9");
}

/// A letter beyond ASCII, or anything Indic. It goes by blocks, so the marks of other scripts count as letters.
constexpr bool is_other_letter(char32_t code) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> signs{{{0, 0xBF},
                                                                {0x300, 0x36F},
                                                                {0x2000, 0x2BFF},
                                                                {0x2E00, 0x303F},
                                                                {0xE000, 0xF8FF},
                                                                {0xFE00, 0xFE6F},
                                                                {0xFEFF, 0xFF20}}};
  if (is_indic(code) || is_one_of(code, U"\u00AA\u00B5\u00BA")) return true;
  if (is_digit(code) || is_python_space(code) || is_one_of(code, U"\u00D7\u00F7\uFFFD")) return false;
  if (within(code, 0x1F000, 0x1FFFF) || code >= 0xE0000) return false;
  return std::ranges::none_of(signs, [&](const auto& range) { return within(code, range.first, range.second); });
}

/// Cuts at each run of whitespace whose preceding character passes `cuts_after`.
std::vector<Text> cut_at_spaces(Text text, auto cuts_after) {
  std::vector<Text> parts;
  for (text = trim(text, is_python_space); !text.empty();
       text = trim_start(text.substr(parts.back().size()), is_python_space)) {
    std::size_t end = 1;
    while (end < text.size() && !(is_python_space(text[end]) && cuts_after(text[end - 1]))) ++end;
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

inline std::vector<Text> words_of(Text text) {
  return cut_at_spaces(text, [](char32_t /*before*/) { return true; });
}

}  // namespace lamina::detail::tts
