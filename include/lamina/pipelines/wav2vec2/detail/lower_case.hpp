#pragma once

// Python's str.lower, for CTC models, which do without lamina::text and so without utf8proc.

#include <locale>
#include <stdexcept>
#include <string>
#include <string_view>

#include <lamina/core/detail/strings.hpp>
#include <lamina/core/error.hpp>

namespace lamina::detail {

inline constexpr char32_t kCapitalSigma = 0x3A3, kFinalSigma = 0x3C2, kDottedCapitalI = 0x130;

/// A locale that knows the character, and has no language's own rules.
inline const std::locale& locale_for(char32_t code) try {
  if (code < 0x80) return std::locale::classic();
  static const std::locale unicode("C.UTF-8");
  return unicode;
} catch (const std::runtime_error&) {
  throw ResourceError("do_lower_case needs the locale C.UTF-8 for text beyond ASCII, and this system lacks it");
}

inline bool is_cased(char32_t code) {
  const auto wide = static_cast<wchar_t>(code);
  return std::isupper(wide, locale_for(code)) || std::islower(wide, locale_for(code));
}

/// The apostrophes, stops, modifiers and accents that can stand within a Greek word.
inline bool is_case_ignorable(char32_t code) {
  return (code >= 0x2B0 && code <= 0x36F) ||
         std::u32string_view(U"'.:^`\u00B4\u00B7\u0384\u0385\u0387\u2018\u2019").find(code) != std::string_view::npos;
}

/// `after_cased` says whether a cased letter comes before the text, since a sigma that ends a word has its own form.
inline std::string unicode_lower_case(std::string_view text, bool after_cased = false) {
  std::string lower;
  for_each_char(text, [&](std::string_view bytes, char32_t character) {
    text.remove_prefix(bytes.size());
    const auto ends_word = [&] {
      const std::string_view rest = trim_start(text, is_case_ignorable);
      return after_cased && (rest.empty() || !is_cased(first_char(rest).code));
    };
    if (character == kCapitalSigma && ends_word()) {
      append_char(lower, kFinalSigma);
    } else if (character == kDottedCapitalI) {  // It keeps its dot, as a mark.
      append_char(lower += 'i', 0x307);
    } else {
      append_char(lower, static_cast<char32_t>(std::tolower(static_cast<wchar_t>(character), locale_for(character))));
    }
    if (!is_case_ignorable(character)) after_cased = is_cased(character);
  });
  return lower;
}

}  // namespace lamina::detail
