#pragma once

// A SentencePiece model file as the sentencepiece library itself runs it.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/text/detail/charsmap.hpp>
#include <lamina/text/detail/piece_bpe.hpp>
#include <lamina/text/detail/piece_file.hpp>
#include <lamina/text/detail/pipeline.hpp>
#include <lamina/text/detail/unigram.hpp>

namespace lamina::text::detail {

/// The ranks of the normal pieces, best score first. Pieces of one score share a rank unless `ties_by_id`.
inline std::vector<std::int32_t> rank_by_score(const PieceFile& file, bool ties_by_id) {
  std::vector<std::pair<float, TokenId>> order;
  file.for_each_piece([&](const Piece& piece, TokenId id) {
    if (piece.kind == Piece::Kind::normal) order.emplace_back(-piece.score, id);
  });
  std::sort(order.begin(), order.end());
  std::vector<std::int32_t> ranks(file.pieces.size(), PieceBpe::kNever);
  std::int32_t rank = 0;
  for (std::size_t at = 0; at < order.size(); ++at) {
    if (at > 0 && (ties_by_id || order[at].first != order[at - 1].first)) ++rank;
    ranks[static_cast<std::size_t>(order[at].second)] = rank;
  }
  return ranks;
}

/// `model` on what lies between the user-defined pieces, which are never split or joined.
inline Pipeline::Model around_user_defined(const PieceFile& file, Pipeline::Model model) {
  AddedTokens whole;
  file.for_each_piece([&](const Piece& piece, TokenId id) {
    if (piece.kind == Piece::Kind::user_defined) whole.add(piece.text, {id, piece.text});
  });
  return [whole, rest = std::move(model)](const Vocabulary& vocabulary, std::string_view word, auto& ids) {
    whole.split(
        word, [&](const AddedToken& token, Range) { return !vocabulary.is_special(token.id); },
        [&](Range part) { rest(vocabulary, part.of(word), ids); }, [&](TokenId id) { ids.push_back(id); });
  };
}

/// Applies a file's rules and its options for spaces in one pass, which leaves user-defined pieces as they are.
class PieceNormalizer {
 public:
  explicit PieceNormalizer(const PieceFile& file)
      : rules_(file.charsmap, file.name),
        space_(file.mark_spaces ? kSpaceMark : " "),
        prefix_(file.dummy_space && !file.dummy_is_suffix),
        suffix_(file.dummy_space && file.dummy_is_suffix),
        squeeze_(file.remove_extra_spaces) {
    file.for_each_piece([&](const Piece& piece, TokenId id) {
      if (piece.kind == Piece::Kind::user_defined) user_defined_.insert(piece.text, id);
    });
  }

  std::string operator()(std::string_view text) const {
    while (squeeze_ && !text.empty() && next(text).replacement == " ") text.remove_prefix(next(text).size);
    if (text.empty()) return {};
    std::string normal(prefix_ ? space_ : "");
    for (bool after_space = squeeze_; !text.empty();) {
      auto [size, part] = next(text);
      text.remove_prefix(size);
      while (after_space && part.starts_with(' ')) part.remove_prefix(1);
      normal += replace_all(part, " ", space_);
      if (!part.empty()) after_space = squeeze_ && part.ends_with(' ');
    }
    while (squeeze_ && normal.ends_with(space_)) normal.resize(normal.size() - space_.size());
    return normal += suffix_ ? space_ : "";
  }

 private:
  Charsmap::Rule next(std::string_view text) const {
    std::size_t kept = 0;
    user_defined_.for_each_prefix(text, [&](std::size_t size, TokenId) { kept = size; });
    if (const auto rule = kept == 0 ? rules_.longest(text) : std::nullopt) return *rule;
    if (kept == 0) kept = first_char(text).size;
    return {kept, text.substr(0, kept)};
  }

  Charsmap rules_;
  Trie user_defined_;
  std::string_view space_;
  bool prefix_, suffix_, squeeze_;
};

inline Pipeline::Model sentencepiece_unigram(const PieceFile& file) {
  Unigram model({.unknown = file.unknown, .byte_fallback = file.byte_fallback, .float_sums = true});
  file.for_each_piece([&](const Piece& piece, TokenId id) {
    if (piece.kind == Piece::Kind::normal) model.add(piece.text, id, piece.score);
    // Above any split into other pieces, whose scores are logarithms of probabilities.
    const float bonus = 0.1F * static_cast<float>(piece.text.size() - 1);
    if (piece.kind == Piece::Kind::user_defined) model.add(piece.text, id, bonus);
  });
  return model;
}

inline Pipeline::Model sentencepiece_bpe(const PieceFile& file) {
  file.for_each_piece([&](const Piece& piece, TokenId id) {
    if (piece.kind != Piece::Kind::unused) return;
    throw ConfigError(file.name, ": piece ", id, " is of the type UNUSED, which is not implemented for BPE");
  });
  return around_user_defined(
      file,
      PieceBpe{.ranks = rank_by_score(file, false), .byte_fallback = file.byte_fallback, .unknown = file.unknown});
}

inline Detokenizer sentencepiece_detokenizer(const PieceFile& file) {
  const auto spell = [unknown = file.pieces[static_cast<std::size_t>(file.unknown)].text,
                      surface = file.unknown_surface,
                      strip = file.dummy_space || file.remove_extra_spaces](std::string_view token, bool first) {
    if (token == unknown) return surface;
    if (const auto byte = from_fallback_token(token)) return std::string(1, *byte);
    if (first && strip && token.starts_with(kSpaceMark)) token.remove_prefix(kSpaceMark.size());
    return replace_all(token, kSpaceMark, " ");
  };
  return {spell, /*first_until_text=*/file.remove_extra_spaces};
}

inline void read_bare_pieces(const PieceFile& file, Pipeline& pipeline) {
  if (file.has_denormalizer) throw ConfigError(file.name, ": denormalizer_spec is not implemented");
  pipeline.normalizer = Normalizer(PieceNormalizer(file));
  pipeline.detokenizer = sentencepiece_detokenizer(file);
  pipeline.parses_special_tokens = false;
  file.for_each_piece([&](const Piece& piece, TokenId id) {
    pipeline.vocabulary.add_piece(piece.text, id);
    if (piece.kind != Piece::Kind::control) return;
    pipeline.add({id, piece.text});
    if (piece.text == file.bos) pipeline.bos = id;
    if (piece.text == file.eos) pipeline.eos = id;
  });
  pipeline.model = file.is_bpe ? sentencepiece_bpe(file) : sentencepiece_unigram(file);
}

}  // namespace lamina::text::detail
