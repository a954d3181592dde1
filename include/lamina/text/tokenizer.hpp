#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>

namespace lamina::text {
namespace detail {
struct Pipeline;
}

/// How Tokenizer::encode treats special tokens.
struct EncodeOptions {
  /// Adds what the tokenizer puts around a text, such as a leading `<s>`.
  bool add_special_tokens = false;
  /// If false, text that spells a special token stays text.
  bool parse_special_tokens = true;
};

/// How Tokenizer::decode and StreamDecoder treat special tokens.
struct DecodeOptions {
  /// Leaves out tokens such as `</s>`.
  bool skip_special_tokens = true;
  /// If false, the tokenizer's `clean_up_tokenization_spaces` is not followed, and " ." stays as it is.
  bool clean_up_spaces = true;
};

/// Text to token ids and back. Immutable: copies share their tables, and threads can share one.
class Tokenizer {
 public:
  /// Reads a tokenizer.json, a SentencePiece model, a vocab.json with its merges.txt, BERT's vocab.txt, or GLM-4's
  /// tokenizer.model, with the settings and added tokens beside it.
  explicit Tokenizer(const std::filesystem::path& folder_or_file);

  /// The ids of `text`. Throws InputError if it is not UTF-8.
  std::vector<TokenId> encode(std::string_view text, const EncodeOptions& options = {}) const;

  /// Always gives UTF-8, with U+FFFD for bytes that are not. Ids past the vocabulary give nothing.
  std::string decode(std::span<const TokenId> ids, const DecodeOptions& options = {}) const;

  /// What a token adds in the middle of a text, which may be part of a UTF-8 character. Special tokens and ids past the
  /// vocabulary give nothing.
  std::string bytes(TokenId id) const;

  /// The id of a token, spelled as in the vocabulary.
  std::optional<TokenId> find(std::string_view token) const;

  /// One more than the highest id. A model's embedding may have more rows.
  Index size() const;

  /// The token that begins a text, if the tokenizer has one.
  std::optional<TokenId> bos() const;
  /// The token that ends a text, if the tokenizer has one.
  std::optional<TokenId> eos() const;

 private:
  friend class Chat;
  friend class Prompt;
  friend class StreamDecoder;

  std::shared_ptr<const detail::Pipeline> pipeline_;
};

}  // namespace lamina::text

#ifndef LAMINA_COMPILED
#include <lamina/text/tokenizer.ipp>
#endif
