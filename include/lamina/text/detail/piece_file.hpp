#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/protobuf.hpp>
#include <lamina/text/detail/strings.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

/// How SentencePiece spells a space.
inline constexpr std::string_view kSpaceMark = "\xE2\x96\x81";

struct Piece {
  enum class Kind { normal = 1, unknown, control, user_defined, unused, byte };

  std::string text;
  float score = 0;
  Kind kind = Kind::normal;
};

/// What a SentencePiece model file says of encoding and decoding. The numbers are those of sentencepiece_model.proto.
class PieceFile {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{64} << 20;
  static constexpr std::size_t kMaxPieceBytes = 8000;

  std::string name;
  std::vector<Piece> pieces;  ///< By id.
  TokenId unknown = -1;
  bool is_bpe = false, byte_fallback = false;
  bool dummy_space = true, dummy_is_suffix = false, remove_extra_spaces = true, mark_spaces = true;
  std::string charsmap;
  std::string bos = "<s>", eos = "</s>", unknown_surface = " \xE2\x81\x87 ";
  bool has_bos = true, has_eos = true, has_denormalizer = false;

  /// Such a file opens with its first piece: field 1, a size, then field 1 of that. No tiktoken file does.
  static bool recognises(std::string_view bytes) {
    return bytes.size() > 2 && bytes[0] == '\n' && (bytes[2] == '\n' || (bytes[1] & 0x80) != 0);
  }

  PieceFile(std::string_view bytes, std::string file_name) : name(std::move(file_name)) {
    if (bytes.size() > kMaxBytes) throw FileError(name, ": is larger than the limit of ", kMaxBytes >> 20, " MiB");
    bool has_trainer = false;
    for (ProtoFields field(bytes, name); field.next();) {
      if (field.number() == 1) read_piece(field.message());
      if (field.number() == 2) read_trainer(field.message());
      if (field.number() == 3) read_normalizer(field.message());
      if (field.number() == 5) read_denormalizer(field.message());
      has_trainer = has_trainer || field.number() == 2;
    }
    if (!has_trainer) throw FileError(name, ": has no trainer_spec after its pieces; is the file cut short?");
    if (unknown < 0) throw FileError(name, ": has no piece for unknown text");
  }

  /// Calls `visit(piece, id)`.
  template <class Visit>
  void for_each_piece(Visit visit) const {
    TokenId id = 0;
    for (const Piece& piece : pieces) visit(piece, id++);
  }

 private:
  void read_piece(ProtoFields field) {
    const Index id = std::ssize(pieces);
    if (id > kMaxTokenId) throw FileError(name, ": has more than ", id, " pieces");
    Piece& piece = pieces.emplace_back();
    std::int64_t kind = 1;
    while (field.next()) {
      if (field.number() == 1) piece.text = field.bytes();
      if (field.number() == 2) piece.score = field.real();
      if (field.number() == 3) kind = field.integer();
    }
    if (piece.text.empty() || piece.text.size() > kMaxPieceBytes || !is_utf8(piece.text)) {
      throw FileError(name, ": piece ", id, " is not 1 to ", kMaxPieceBytes, " bytes of UTF-8");
    }
    if (!std::isfinite(piece.score)) throw FileError(name, ": the score of piece ", id, " is not finite");
    if (kind < 1 || kind > 6) throw FileError(name, ": piece ", id, " has the unknown type ", kind);
    piece.kind = static_cast<Piece::Kind>(kind);
    if (piece.kind == Piece::Kind::unknown) unknown = static_cast<TokenId>(id);
  }

  void read_trainer(ProtoFields field) {
    while (field.next()) {
      if (field.number() == 3) read_model_type(field.integer());
      if (field.number() == 24) dummy_is_suffix = field.flag();
      if (field.number() == 35) byte_fallback = field.flag();
      if (field.number() == 41) has_bos = field.integer() >= 0;
      if (field.number() == 42) has_eos = field.integer() >= 0;
      if (field.number() == 44) unknown_surface = field.bytes();
      if (field.number() == 46) bos = field.bytes();
      if (field.number() == 47) eos = field.bytes();
    }
    if (!is_utf8(bos) || !is_utf8(eos)) throw FileError(name, ": bos_piece or eos_piece is not UTF-8");
  }

  void read_model_type(std::int64_t type) {
    is_bpe = type == 2;
    if (type == 1 || is_bpe) return;
    const std::string shown = type == 3 ? "WORD" : type == 4 ? "CHAR" : concat(type);
    throw ConfigError(name, ": model_type is ", shown, "; only UNIGRAM and BPE are implemented");
  }

  void read_normalizer(ProtoFields field) {
    while (field.next()) {
      if (field.number() == 2) charsmap = field.bytes();
      if (field.number() == 3) dummy_space = field.flag();
      if (field.number() == 4) remove_extra_spaces = field.flag();
      if (field.number() == 5) mark_spaces = field.flag();
    }
  }

  void read_denormalizer(ProtoFields field) {
    while (field.next()) {
      if (field.number() == 2) has_denormalizer = !field.bytes().empty();
    }
  }
};

}  // namespace lamina::text::detail
