#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/error.hpp>

// The little of Unicode that the length limits need, so that the model does without the text component's libraries.
namespace lamina::detail::tts {

using Text = std::u32string_view;

/// A path is the standard library's only converter that is not deprecated.
inline std::u32string to_code_points(std::string_view text) {
  try {
    return std::filesystem::path(std::u8string(text.begin(), text.end())).u32string();
  } catch (const std::runtime_error&) {
    throw InputError("the text is not valid UTF-8");
  }
}

inline std::string to_utf8(Text text) { return std::filesystem::path(text).string(); }

constexpr bool within(char32_t code, char32_t first, char32_t last) { return code >= first && code <= last; }
constexpr bool is_one_of(char32_t code, Text set) { return set.find(code) != Text::npos; }

/// As Python's str.isspace.
constexpr bool is_space(char32_t code) {
  return within(code, '\t', '\r') || within(code, 0x1C, ' ') || within(code, 0x2000, 0x200A) ||
         is_one_of(code, U"\x85\u00A0\u1680\u2028\u2029\u202F\u205F\u3000");
}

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
  if (is_digit(code) || is_space(code) || is_one_of(code, U"\u00D7\u00F7\uFFFD")) return false;
  if (within(code, 0x1F000, 0x1FFFF) || code >= 0xE0000) return false;
  return std::ranges::none_of(signs, [&](const auto& range) { return within(code, range.first, range.second); });
}

inline Text trimmed(Text text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

/// Cuts at each run of whitespace whose preceding character passes `cuts_after`.
std::vector<Text> cut_at_spaces(Text text, auto cuts_after) {
  std::vector<Text> parts;
  for (text = trimmed(text); !text.empty(); text = trimmed(text.substr(parts.back().size()))) {
    std::size_t end = 1;
    while (end < text.size() && !(is_space(text[end]) && cuts_after(text[end - 1]))) ++end;
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

inline std::vector<Text> words_of(Text text) {
  return cut_at_spaces(text, [](char32_t /*before*/) { return true; });
}

inline char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter; }

/// Ignoring the case of ASCII letters.
inline bool same_word(std::string_view a, std::string_view b) { return std::ranges::equal(a, b, {}, lower, lower); }

}  // namespace lamina::detail::tts
