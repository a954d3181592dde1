#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/types.hpp>

namespace lamina::detail {

/// A text::Tokenizer with a StreamDecoder. A pipeline hands it to a family, which so does without lamina::text.
class AnyTokenizer {
 public:
  virtual ~AnyTokenizer() = default;

  virtual Index size() const = 0;
  virtual std::vector<TokenId> encode(std::string_view text) const = 0;
  virtual std::optional<TokenId> find(std::string_view token) const = 0;
  virtual std::string decode(std::span<const TokenId> ids) const = 0;
  virtual std::string push(TokenId id) = 0;
  virtual std::string finish() = 0;
};

using OpenTokenizer = std::unique_ptr<AnyTokenizer> (*)(const std::filesystem::path& folder);

}  // namespace lamina::detail
