#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/strings.hpp>
#include <lamina/text/detail/trie.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

/// SentencePiece's unigram model: the split whose pieces have the highest total score.
class Unigram {
 public:
  static void read_pieces(const JsonField& model, Vocabulary& vocabulary) {
    TokenId id = 0;
    model["vocab"].for_each_item([&](const JsonField& entry) { vocabulary.add_piece(entry.item(0).string(), id++); });
  }

  Unigram(const JsonField& model, const Vocabulary& vocabulary)
      : unknown_(read_id(model["unk_id"])), byte_fallback_(model["byte_fallback"].flag(false)) {
    model["vocab"].for_each_item([&](const JsonField& entry) {
      const auto id = static_cast<TokenId>(scores_.size());
      if (!vocabulary.is_special(id)) pieces_.insert(entry.item(0).string(), id);
      scores_.push_back(entry.item(1).number());
    });
    model["unk_id"].expect(unknown_ < std::ssize(scores_), "an id of the vocabulary");
    unknown_score_ = *std::min_element(scores_.begin(), scores_.end()) - 10;  // SentencePiece's penalty.
  }

  void operator()(const Vocabulary& vocabulary, std::string_view word, std::vector<TokenId>& ids) const {
    const std::vector<Step> best = search(word);
    std::vector<std::size_t> ends;
    for (std::size_t end = word.size(); end > 0; end = best[end].begin) {
      const bool joins_next = best[end].id == unknown_ && !ends.empty() && best[ends.back()].id == unknown_;
      if (!joins_next) ends.push_back(end);
    }
    std::size_t begin = 0;
    for (auto end = ends.rbegin(); end != ends.rend(); begin = *end++) {
      const TokenId id = best[*end].id;
      if (id == unknown_ && byte_fallback_ && vocabulary.append_fallback(word.substr(begin, *end - begin), ids))
        continue;
      ids.push_back(id);
    }
  }

 private:
  /// The last piece of the best split of a prefix.
  struct Step {
    double score = 0;
    std::size_t begin = 0;
    TokenId id = -1;
  };

  std::vector<Step> search(std::string_view word) const {
    std::vector<Step> best(word.size() + 1);
    std::size_t at = 0;
    const auto offer = [&](std::size_t size, TokenId id, double score) {
      Step& step = best[at + size];
      if (step.id < 0 || best[at].score + score > step.score) step = {best[at].score + score, at, id};
    };
    for_each_char(word, [&](std::string_view bytes, char32_t) {
      bool known = false;
      pieces_.for_each_prefix(word.substr(at), [&](std::size_t size, TokenId id) {
        known = known || size == bytes.size();
        offer(size, id, scores_[static_cast<std::size_t>(id)]);
      });
      if (!known) offer(bytes.size(), unknown_, unknown_score_);
      at += bytes.size();
    });
    return best;
  }

  TokenId unknown_;
  bool byte_fallback_;
  double unknown_score_ = 0;
  std::vector<double> scores_;
  Trie pieces_;
};

}  // namespace lamina::text::detail
