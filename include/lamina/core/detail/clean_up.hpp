#pragma once

#include <string>
#include <string_view>

#include <lamina/core/detail/strings.hpp>

namespace lamina::detail {

/// transformers' `clean_up_tokenization_spaces`: takes the spaces from around English punctuation and contractions.
inline std::string clean_up_spaces(std::string_view text) {
  std::string clean(text);
  for (const std::string_view spaced : {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    clean = replace_all(clean, spaced, trim(spaced));
  }
  return clean;
}

/// Whether one of those can go on after this character. A stream may be cleaned up to any other.
inline bool awaits_clean_up(char32_t code) {
  return std::u32string_view(U" 'nvr").find(code) != std::string_view::npos;
}

}  // namespace lamina::detail
