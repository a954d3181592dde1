#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/bpe.hpp>
#include <lamina/text/detail/strings.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

/// BERT's model: again and again the longest piece that fits. A word that cannot be covered is one unknown token.
class WordPiece {
 public:
  static constexpr Index kMostCharacters = 1000;  // The search is cubic in a word's length.

  static void read_pieces(const JsonField& model, Vocabulary& vocabulary) { Bpe::read_pieces(model, vocabulary); }

  explicit WordPiece(TokenId unknown) : unknown_(unknown) {}

  WordPiece(const JsonField& model, const Vocabulary& vocabulary) {
    const auto unknown = vocabulary.find(model["unk_token"].string());
    model["unk_token"].expect(unknown.has_value(), "a token of the vocabulary");
    unknown_ = unknown.value_or(0);
    if (const JsonField prefix = model["continuing_subword_prefix"]) prefix_ = prefix.string();
    if (const JsonField most = model["max_input_chars_per_word"]) most_characters_ = most.integer(0, kMostCharacters);
  }

  void operator()(const Vocabulary& vocabulary, std::string_view word, std::vector<TokenId>& ids) const {
    std::vector<std::size_t> ends{0};
    for_each_char(word, [&](std::string_view bytes, char32_t) { ends.push_back(ends.back() + bytes.size()); });
    const std::size_t before = ids.size();
    if (std::ssize(ends) - 1 <= most_characters_ && cover(vocabulary, word, ends, ids)) return;
    ids.resize(before);
    ids.push_back(unknown_);
  }

 private:
  bool cover(const Vocabulary& vocabulary, std::string_view word, const std::vector<std::size_t>& ends,
             std::vector<TokenId>& ids) const {
    for (std::size_t first = 0, last = 0; first + 1 < ends.size(); first = last) {
      const std::size_t marked = first == 0 ? 0 : prefix_.size();
      const std::string rest = prefix_.substr(0, marked).append(word.substr(ends[first]));
      for (last = ends.size() - 1; last > first; --last) {
        if (const auto id =
                vocabulary.find_plain(std::string_view(rest).substr(0, marked + ends[last] - ends[first]))) {
          ids.push_back(*id);
          break;
        }
      }
      if (last == first) return false;
    }
    return true;
  }

  TokenId unknown_ = 0;
  std::string prefix_ = "##";
  Index most_characters_ = 100;
};

}  // namespace lamina::text::detail
