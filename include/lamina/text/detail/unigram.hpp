#pragma once

#include <algorithm>
#include <cmath>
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
  struct Options {
    TokenId unknown;
    bool byte_fallback = false;
    bool float_sums = false;  ///< As sentencepiece has them. Rounding decides between splits of equal score.
  };

  static void read_pieces(const JsonField& model, Vocabulary& vocabulary) {
    TokenId id = 0;
    model["vocab"].for_each_item([&](const JsonField& entry) { vocabulary.add_piece(entry.item(0).string(), id++); });
  }

  /// With no pieces yet.
  explicit Unigram(const Options& options)
      : unknown_(options.unknown), byte_fallback_(options.byte_fallback), float_sums_(options.float_sums) {}

  Unigram(const JsonField& model, const Vocabulary& vocabulary)
      : Unigram({read_id(model["unk_id"]), model["byte_fallback"].flag(false)}) {
    model["vocab"].for_each_item([&](const JsonField& entry) {
      const auto id = static_cast<TokenId>(scores_.size());
      add(vocabulary.is_special(id) ? std::string_view() : entry.item(0).string(), id, entry.item(1).number());
    });
    model["unk_id"].expect(unknown_ < std::ssize(scores_), "an id of the vocabulary");
  }

  /// Ids must rise from call to call. No text reaches an empty piece.
  void add(std::string_view piece, TokenId id, double score) {
    const double penalised = rounded(score - 10);  // An unknown character is that much worse than the worst piece.
    unknown_score_ = scores_.empty() ? penalised : std::min(unknown_score_, penalised);
    pieces_.insert(piece, id);
    scores_.resize(static_cast<std::size_t>(id));
    scores_.push_back(score);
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

  double rounded(double sum) const { return float_sums_ ? static_cast<float>(sum) : sum; }

  std::vector<Step> search(std::string_view word) const {
    std::vector<Step> best(word.size() + 1);
    std::size_t at = 0, reached = 0;
    const auto offer = [&](std::size_t size, TokenId id, double score) {
      reached = std::max(reached, at + size);
      Step& step = best[at + size];
      const double total = rounded(best[at].score + score);
      if (step.id < 0 || total > step.score) step = {total, at, id};
    };
    for_each_char(word, [&](std::string_view bytes, char32_t) {
      // sentencepiece keeps its sums small, since only their differences count.
      if (const double base = best[at].score; float_sums_ && std::abs(base) > 100'000) {
        for (std::size_t end = at; end <= reached; ++end) best[end].score = rounded(best[end].score - base);
      }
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
  bool byte_fallback_, float_sums_;
  double unknown_score_ = 0;
  std::vector<double> scores_;
  Trie pieces_;
};

}  // namespace lamina::text::detail
