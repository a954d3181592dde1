#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/detail/tokenizer_settings.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/regex.hpp>
#include <lamina/text/detail/strings.hpp>
#include <lamina/text/detail/trie.hpp>
#include <lamina/text/detail/unicode.hpp>

namespace lamina::text::detail {

/// Finds added tokens in text: the leftmost first, and the longest of those that start there.
class AddedTokens {
 public:
  void add(std::string_view spelling, const AddedToken& token) {
    spellings_.insert(spelling, static_cast<std::int32_t>(tokens_.size()));
    tokens_.push_back(token);
  }

  /// Calls `on_text(range)` and `on_token(id)` in order. A match stays text unless `allow(token, range)`.
  template <class Allow, class OnText, class OnToken>
  void split(std::string_view text, Allow allow, OnText on_text, OnToken on_token) const {
    std::size_t done = 0;
    for (std::size_t at = 0; at < text.size();) {
      const AddedToken* token = nullptr;
      Range match{at, at + 1};
      spellings_.for_each_prefix(text.substr(at), [&](std::size_t size, std::int32_t index) {
        token = &tokens_[static_cast<std::size_t>(index)];
        match.end = at + size;
      });
      at = match.end;
      if (token == nullptr || !allow(*token, match) || (token->single_word && touches_word(text, match))) continue;
      std::string_view before = Range{done, std::max(done, match.begin)}.of(text);
      if (token->lstrip) before = trim_end(before, is_white_space);
      if (!before.empty()) on_text(Range{done, done + before.size()});
      on_token(token->id);
      done = std::max(done, match.end);
      if (token->rstrip) done = text.size() - trim_start(text.substr(done), is_white_space).size();
    }
    if (done < text.size()) on_text(Range{done, text.size()});
  }

 private:
  static bool touches_word(std::string_view text, Range match) {
    return (match.begin > 0 && is_word(last_char(text.substr(0, match.begin)).code)) ||
           (match.end < text.size() && is_word(first_char(text.substr(match.end)).code));
  }

  Trie spellings_;
  std::vector<AddedToken> tokens_;
};

}  // namespace lamina::text::detail
