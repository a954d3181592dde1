#pragma once

#include <lamina/core/detail/linkage.hpp>
#include <lamina/text/detail/load.hpp>
#include <lamina/text/detail/pipeline.hpp>
#include <lamina/text/tokenizer.hpp>

namespace lamina::text {

LAMINA_BODY Tokenizer::Tokenizer(const std::filesystem::path& folder_or_file)
    : pipeline_(std::make_shared<const detail::Pipeline>(detail::load_pipeline(folder_or_file))) {}

LAMINA_BODY std::vector<TokenId> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  detail::require_utf8(text, "the text");
  detail::PlainParts plain;
  if (!options.parse_special_tokens || !pipeline_->parses_special_tokens) plain.ranges.push_back({0, text.size()});
  std::vector<TokenId> ids;
  if (options.add_special_tokens) ids = pipeline_->prefix;
  pipeline_->encode(text, plain, ids);
  if (options.add_special_tokens) ids.insert(ids.end(), pipeline_->suffix.begin(), pipeline_->suffix.end());
  return ids;
}

LAMINA_BODY std::string Tokenizer::decode(std::span<const TokenId> ids, const DecodeOptions& options) const {
  detail::DecodeState state{.keeps_spaces = !options.clean_up_spaces};
  std::string text;
  for (const TokenId id : ids) pipeline_->decode(state, id, options.skip_special_tokens, text);
  return text += pipeline_->detokenizer.finish(state);
}

LAMINA_BODY std::string Tokenizer::bytes(TokenId id) const {
  const std::string* token = pipeline_->spelling(id, /*skip_special=*/true);
  return token == nullptr ? std::string() : pipeline_->detokenizer.bytes(*token, /*first=*/false);
}

LAMINA_BODY std::optional<TokenId> Tokenizer::find(std::string_view token) const {
  return pipeline_->vocabulary.find(token);
}

LAMINA_BODY Index Tokenizer::size() const { return pipeline_->vocabulary.size(); }

LAMINA_BODY std::optional<TokenId> Tokenizer::bos() const { return pipeline_->bos; }

LAMINA_BODY std::optional<TokenId> Tokenizer::eos() const { return pipeline_->eos; }

}  // namespace lamina::text
