#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/types.hpp>
#include <lamina/text/detail/bpe.hpp>
#include <lamina/text/detail/strings.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

/// Byte-pair encoding with no list of merges, as in a SentencePiece file: neighbours join if they spell a piece.
struct PieceBpe {
  static constexpr std::int32_t kNever = -1;

  std::vector<std::int32_t> ranks;  ///< By id; the lowest is made first.
  /// Acts as the list of merges that transformers derives: both halves need a rank too, and of two ways to make one
  /// piece, that with the shorter left half comes first.
  bool as_listed = false;
  bool byte_fallback = false, whole_words = false;
  std::optional<TokenId> unknown;  ///< With none, a character that cannot be spelled is dropped.

  void operator()(const Vocabulary& vocabulary, std::string_view word, std::vector<TokenId>& ids) const {
    if (const auto whole = whole_words ? vocabulary.find_plain(word) : std::nullopt) return ids.push_back(*whole);
    std::string kept;
    std::vector<std::size_t> starts{0};
    std::vector<TokenId> symbols, unused;
    for_each_char(word, [&](std::string_view bytes, char32_t code) {
      const auto id = vocabulary.find_plain(bytes);
      if (!id && !unknown && !(byte_fallback && vocabulary.append_fallback(bytes, unused))) return;
      symbols.push_back(id.value_or(kFirstStranger - static_cast<TokenId>(code)));
      starts.push_back(kept.append(bytes).size());
    });
    merge_symbols(symbols, 0, [&](TokenId left, TokenId right, std::size_t begin, std::size_t end) {
      return find_merge(vocabulary, left, right, Range{starts[begin], starts[end]}.of(kept));
    });
    const std::size_t first = ids.size();
    for (const TokenId symbol : symbols) {
      if (symbol >= 0) {
        ids.push_back(symbol);
        continue;
      }
      std::string character;
      append_char(character, static_cast<char32_t>(kFirstStranger - symbol));
      if (byte_fallback && vocabulary.append_fallback(character, ids)) continue;
      if (ids.size() == first || ids.back() != *unknown) ids.push_back(*unknown);
    }
  }

 private:
  /// A character that is no piece is this symbol less its code point.
  static constexpr TokenId kFirstStranger = -2;

  std::int32_t rank(TokenId id) const {
    return id >= 0 && id < std::ssize(ranks) ? ranks[static_cast<std::size_t>(id)] : kNever;
  }

  std::optional<Merge> find_merge(const Vocabulary& vocabulary, TokenId left, TokenId right,
                                  std::string_view joined) const {
    const auto id = vocabulary.find_plain(joined);
    if (!id || rank(*id) == kNever) return std::nullopt;
    if (!as_listed) return Merge{rank(*id), *id};
    if (rank(left) == kNever || rank(right) == kNever) return std::nullopt;
    return Merge{(std::int64_t{rank(*id)} << 32) + std::ssize(vocabulary.at(left)->token), *id};
  }
};

}  // namespace lamina::text::detail
