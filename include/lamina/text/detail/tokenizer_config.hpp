#pragma once

#include <charconv>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/added_tokens.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

inline std::optional<TokenId> parse_id(std::string_view digits) {
  TokenId id = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), id);
  if (error != std::errc() || end != digits.data() + digits.size() || id < 0 || id > kMaxTokenId) return std::nullopt;
  return id;
}

/// What transformers saves beside a vocabulary. Both files may be absent.
class TokenizerConfig {
 public:
  explicit TokenizerConfig(const std::filesystem::path& folder)
      : config_(folder / "tokenizer_config.json", JsonFile::Need::optional),
        token_map_(folder / "special_tokens_map.json", JsonFile::Need::optional) {}

  JsonField operator[](std::string_view key) const { return config_[key]; }

  std::vector<AddedToken> added_tokens() const {
    std::vector<AddedToken> tokens;
    const JsonField table = config_["added_tokens_decoder"];
    if (!table) return tokens;
    table.for_each_member([&](const std::string& key, const JsonField& entry) {
      const auto id = parse_id(key);
      if (!id) throw ConfigError(entry.where(), ": the key is not an id from 0 to ", kMaxTokenId);
      tokens.emplace_back(entry, *id);
    });
    return tokens;
  }

  /// The token named under `key`. If neither file has that key, the first special token with a `usual` spelling.
  std::optional<TokenId> named_token(std::string_view key, std::initializer_list<std::string_view> usual,
                                     const Vocabulary& vocabulary) const {
    if (const JsonField entry = config_[key] ? config_[key] : token_map_[key]) {
      const auto id = vocabulary.find((entry.is_string() ? entry : entry["content"]).string());
      entry.expect(id.has_value(), "a token of the vocabulary");
      return id;
    }
    if (config_.root().has(key)) return std::nullopt;
    for (const std::string_view token : usual) {
      if (const auto id = vocabulary.find(token); id && vocabulary.is_special(*id)) return id;
    }
    return std::nullopt;
  }

 private:
  JsonFile config_, token_map_;
};

}  // namespace lamina::text::detail
