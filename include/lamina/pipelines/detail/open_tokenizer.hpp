#pragma once

#include <filesystem>
#include <memory>

#include <lamina/pipelines/detail/any_tokenizer.hpp>
#include <lamina/text/stream_decoder.hpp>

namespace lamina::detail {

class StockTokenizer final : public AnyTokenizer {
 public:
  explicit StockTokenizer(const std::filesystem::path& folder) : tokenizer_(folder), decoder_(tokenizer_) {}

  Index size() const override { return tokenizer_.size(); }
  std::vector<TokenId> encode(std::string_view text) const override { return tokenizer_.encode(text); }
  std::optional<TokenId> find(std::string_view token) const override { return tokenizer_.find(token); }
  std::string decode(std::span<const TokenId> ids) const override { return tokenizer_.decode(ids); }
  std::string push(TokenId id) override { return decoder_.push(id); }
  std::string finish() override { return decoder_.finish(); }

 private:
  text::Tokenizer tokenizer_;
  text::StreamDecoder decoder_;
};

inline std::unique_ptr<AnyTokenizer> open_tokenizer(const std::filesystem::path& folder) {
  return std::make_unique<StockTokenizer>(folder);
}

}  // namespace lamina::detail
