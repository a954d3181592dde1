#pragma once

#include <vector>

#include <lamina/core/types.hpp>

namespace lamina {

/// Ids that may not be chosen, under the names and rules of transformers' `generation_config.json`. The text that they
/// look back on includes the prompt. An id outside the vocabulary has no effect.
struct TokenBans {
  std::vector<TokenId> suppress_tokens = {};             ///< Never chosen.
  std::vector<TokenId> begin_suppress_tokens = {};       ///< Never chosen first.
  std::vector<std::vector<TokenId>> bad_words_ids = {};  ///< The last id of a word never follows the rest of it.
  Index no_repeat_ngram_size = 0;                        ///< Unless 0, no run of this many ids comes twice.
  Index min_new_tokens = 0;                              ///< No stop id comes before this many new tokens,
  Index min_length = 0;                                  ///< nor before the stream has this many positions.

  /// Throws an InputError for a negative count or an empty word.
  void check() const;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/generate/bans.ipp>
#endif
