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
#include <lamina/text/detail/load.hpp>
#include <lamina/text/detail/pipeline.hpp>

namespace lamina::text {

struct EncodeOptions {
  /// Adds what the tokenizer puts around a text, such as a leading `<s>`.
  bool add_special_tokens = false;
  /// If false, text that spells a special token stays text.
  bool parse_special_tokens = true;
};

struct DecodeOptions {
  bool skip_special_tokens = true;
};

/// Text to token ids and back. Immutable: copies share their tables, and threads can share one.
class Tokenizer {
 public:
  /// Reads a tokenizer.json or GLM-4's tokenizer.model, with the tokenizer_config.json beside it.
  explicit Tokenizer(const std::filesystem::path& folder_or_file)
      : pipeline_(std::make_shared<const detail::Pipeline>(detail::load_pipeline(folder_or_file))) {}

  /// Throws InputError if `text` is not UTF-8.
  std::vector<TokenId> encode(std::string_view text, const EncodeOptions& options = {}) const {
    detail::require_utf8(text, "the text");
    detail::PlainParts plain;
    if (!options.parse_special_tokens) plain.ranges.push_back({0, text.size()});
    std::vector<TokenId> ids;
    if (options.add_special_tokens) ids = pipeline_->prefix;
    pipeline_->encode(text, plain, ids);
    if (options.add_special_tokens) ids.insert(ids.end(), pipeline_->suffix.begin(), pipeline_->suffix.end());
    return ids;
  }

  /// Always gives UTF-8, with U+FFFD for bytes that are not. Ids past the vocabulary give nothing.
  std::string decode(std::span<const TokenId> ids, const DecodeOptions& options = {}) const {
    detail::Detokenizer::State state;
    std::string text;
    for (const TokenId id : ids) text += pipeline_->decode(state, id, options.skip_special_tokens);
    return text += pipeline_->detokenizer.finish(state);
  }

  /// The id of a token, spelled as in the vocabulary.
  std::optional<TokenId> find(std::string_view token) const { return pipeline_->vocabulary.find(token); }

  /// One more than the highest id. A model's embedding may have more rows.
  Index size() const { return pipeline_->vocabulary.size(); }

  std::optional<TokenId> bos() const { return pipeline_->bos; }
  std::optional<TokenId> eos() const { return pipeline_->eos; }

 private:
  friend class Chat;
  friend class Prompt;
  friend class StreamDecoder;

  std::shared_ptr<const detail::Pipeline> pipeline_;
};

}  // namespace lamina::text
