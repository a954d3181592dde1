#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/generate/detail/ban_list.hpp>

namespace lamina::detail {

/// Whether one more id would make `text` end in `word`.
inline bool may_complete(std::span<const TokenId> text, std::span<const TokenId> word) {
  const std::size_t before = word.size() - 1;
  return before <= text.size() && std::ranges::equal(text.last(before), word.first(before));
}

LAMINA_BODY void BanList::set(const TokenBans& bans, std::span<const TokenId> stop_ids) {
  bans.check();
  bans_ = bans;
  for (const std::vector<TokenId>& word : bans.bad_words_ids) {
    if (word.size() == 1) bans_.suppress_tokens.push_back(word.front());
  }
  std::erase_if(bans_.bad_words_ids, [](const std::vector<TokenId>& word) { return word.size() == 1; });
  stop_ids_.assign(stop_ids.begin(), stop_ids.end());
  active_ = !bans.suppress_tokens.empty() || !bans.begin_suppress_tokens.empty() || !bans.bad_words_ids.empty() ||
            bans.no_repeat_ngram_size > 0 || bans.min_new_tokens > 0 || bans.min_length > 0;
}

LAMINA_BODY void BanList::append(std::span<const TokenId> ids) { text_.insert(text_.end(), ids.begin(), ids.end()); }

LAMINA_BODY void BanList::reserve(Index more) { text_.reserve(text_.size() + more); }

LAMINA_BODY void BanList::ban_repeats() {
  const Index size = bans_.no_repeat_ngram_size;
  for (Index first = 0; size > 0 && size <= std::ssize(text_) - first; ++first) {
    const auto run = std::span(text_).subspan(first, size);
    if (may_complete(text_, run)) listed_.push_back(run.back());
  }
}

LAMINA_BODY std::span<const TokenId> BanList::list(Index new_tokens, Index length) {
  const std::size_t least_size = std::max<std::size_t>(listed_.size(), 256);
  listed_.clear();
  const auto ban = [&](const std::vector<TokenId>& ids) { listed_.insert(listed_.end(), ids.begin(), ids.end()); };
  if (new_tokens == 0) ban(bans_.begin_suppress_tokens);
  if (new_tokens < bans_.min_new_tokens || length < bans_.min_length) ban(stop_ids_);
  for (const std::vector<TokenId>& word : bans_.bad_words_ids) {
    if (may_complete(text_, word)) listed_.push_back(word.back());
  }
  ban_repeats();
  listed_.resize(std::bit_ceil(std::max(listed_.size(), least_size)), -1);
  return listed_;
}

}  // namespace lamina::detail
