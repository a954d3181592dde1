#pragma once

#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/error.hpp>
#include <lamina/generate/bans.hpp>

namespace lamina {

LAMINA_BODY void TokenBans::check() const {
  const auto check_count = [](const char* option, Index value) {
    if (value < 0) throw InputError(option, " is ", value, "; expected 0 or more");
  };
  check_count("no_repeat_ngram_size", no_repeat_ngram_size);
  check_count("min_new_tokens", min_new_tokens);
  check_count("min_length", min_length);
  for (const std::vector<TokenId>& word : bad_words_ids) {
    if (word.empty()) throw InputError("bad_words_ids has a word with no ids");
  }
}

}  // namespace lamina
