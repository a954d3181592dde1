#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <lamina/checkpoint/detail/tokenizer_files.hpp>
#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/types.hpp>

namespace lamina::detail {

/// Far above any published vocabulary, and low enough that a damaged id cannot exhaust memory.
inline constexpr TokenId kMaxTokenId = (1 << 22) - 1;

inline TokenId read_id(const JsonField& field) { return static_cast<TokenId>(field.integer(0, kMaxTokenId)); }

inline std::optional<TokenId> parse_id(std::string_view digits) {
  TokenId id = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), id);
  if (error != std::errc() || end != digits.data() + digits.size() || id < 0 || id > kMaxTokenId) return std::nullopt;
  return id;
}

/// A token that is cut out of the text before the subword model runs.
struct AddedToken {
  TokenId id = 0;
  std::string content;
  bool special = true, normalized = false, single_word = false, lstrip = false, rstrip = false;

  bool operator==(const AddedToken&) const = default;

  static AddedToken read(const JsonField& entry, TokenId id, bool always_special = false) {
    const bool special = always_special || entry["special"].flag(false);
    return {id,
            entry["content"].filled_string(),
            special,
            entry["normalized"].flag(!special),
            entry["single_word"].flag(false),
            entry["lstrip"].flag(false),
            entry["rstrip"].flag(false)};
  }
};

/// The files of kTokenizerSettingsFiles, combined as transformers does: once tokenizer_config.json has an
/// `added_tokens_decoder`, the other two are left over from an older layout and do not count.
class TokenizerSettings {
 public:
  /// From a role, such as "bos_token", to the token that has it where no file says otherwise.
  using Defaults = std::map<std::string, std::string, std::less<>>;

  explicit TokenizerSettings(const std::filesystem::path& folder)
      : folder_(folder),
        config_(folder / kTokenizerConfigJson, JsonFile::Need::optional),
        token_map_(folder / kSpecialTokensMapJson, JsonFile::Need::optional),
        older_layout_(!config_["added_tokens_decoder"]) {}

  JsonField operator[](std::string_view key) const { return (in_map(key) ? token_map_ : config_)[key]; }

  /// Whether the key is there, even as null.
  bool has(std::string_view key) const { return in_map(key) || config_.root().has(key); }

  /// The token that has a role. A null or empty one is none, whatever the default.
  std::optional<AddedToken> named(std::string_view role, const Defaults& defaults = {}) const {
    if (has(role)) return read_special((*this)[role]);
    const auto usual = defaults.find(role);
    return usual == defaults.end() ? std::nullopt : std::optional(AddedToken{.content = usual->second});
  }

  /// The token that special_tokens_map.json gives a role, whether or not that file counts.
  std::optional<AddedToken> mapped(std::string_view role) const { return read_special(token_map_[role]); }

  /// Every token that has a role, in the order in which new ones get their ids.
  std::vector<AddedToken> all_named(const Defaults& defaults = {}) const {
    std::vector<AddedToken> tokens;
    const auto add = [&](const std::optional<AddedToken>& token) {
      if (token) tokens.push_back(*token);
    };
    for (const std::string_view role : kRoles) add(named(role, defaults));
    const auto add_own_role = [&](const std::string& key, const JsonField& value) {
      const bool is_token = key.ends_with("_token") && (value.is_string() || value.has("content"));
      if (is_token && std::ranges::count(kRoles, key) == 0) add(named(key));
    };
    if (config_.root()) config_.root().for_each_member(add_own_role);
    if (older_layout_ && token_map_.root()) token_map_.root().for_each_member(add_own_role);
    if (const JsonField roles = (*this)[kExtra]; roles.is_object()) {
      roles.for_each_member([&](const std::string&, const JsonField& value) { add(read_special(value)); });
    }
    return tokens;
  }

  /// The special tokens that have no role. Nothing, as opposed to an empty list, lets a vocabulary bring its own.
  std::optional<std::vector<AddedToken>> listed() const {
    const bool has_extra = config_[kExtra].size() > 0 || !config_[kAdditional];
    std::optional<std::vector<AddedToken>> tokens;
    append(config_[has_extra ? kExtra : kAdditional], tokens);
    if (older_layout_) append(token_map_[kExtra], tokens);
    return tokens;
  }

  /// Those, or failing them the ones that special_tokens_map.json lists under their older key.
  std::vector<AddedToken> listed_anywhere() const {
    std::optional<std::vector<AddedToken>> tokens = listed();
    if (!tokens && older_layout_) append(token_map_[kAdditional], tokens);
    return tokens.value_or(std::vector<AddedToken>());
  }

  /// The tokens that are declared with an id.
  std::map<TokenId, AddedToken> numbered() const {
    if (older_layout_) return read_added_tokens_json();
    std::map<TokenId, AddedToken> tokens;
    config_["added_tokens_decoder"].for_each_member([&](const std::string& key, const JsonField& entry) {
      const auto id = parse_id(key);
      if (!id) throw ConfigError(entry.where(), ": the key is not an id from 0 to ", kMaxTokenId);
      tokens[*id] = AddedToken::read(entry, *id);
    });
    return tokens;
  }

  bool is_older_layout() const { return older_layout_; }

  /// The `tokenizer_class` of these files, or else of the model's config.json.
  JsonField class_field(const JsonFile& model_config) const {
    const JsonField own = config_["tokenizer_class"], models = model_config["tokenizer_class"];
    return own || !models ? own : models;
  }

 private:
  static constexpr std::array<std::string_view, 7> kRoles{"bos_token", "eos_token", "unk_token", "sep_token",
                                                          "pad_token", "cls_token", "mask_token"};
  static constexpr std::string_view kExtra = "extra_special_tokens", kAdditional = "additional_special_tokens";

  bool in_map(std::string_view key) const { return older_layout_ && token_map_.root().has(key); }

  static std::optional<AddedToken> read_special(const JsonField& entry) {
    if (!entry || (entry.is_string() ? entry : entry["content"]).string().empty()) return std::nullopt;
    return entry.is_string() ? AddedToken{.content = entry.string()} : AddedToken::read(entry, 0, true);
  }

  static void append(const JsonField& list, std::optional<std::vector<AddedToken>>& tokens) {
    if (!list || list.is_object()) return;
    if (!tokens) tokens.emplace();
    list.for_each_item([&](const JsonField& entry) {
      if (const auto token = read_special(entry)) tokens->push_back(*token);
    });
  }

  /// That file has no flags: a token is special if the other files say so.
  std::map<TokenId, AddedToken> read_added_tokens_json() const {
    const JsonFile file(folder_ / kAddedTokensJson, JsonFile::Need::optional);
    std::map<TokenId, AddedToken> tokens;
    if (!file.root()) return tokens;
    std::map<std::string, bool> special;
    for (const AddedToken& token : listed().value_or(std::vector<AddedToken>())) special[token.content] = true;
    for (const std::string_view role : kRoles) {
      if (!in_map(role) && config_[role].is_object()) continue;  // transformers has not yet read such an entry.
      if (const auto token = named(role)) special[token->content] = true;
    }
    file.root().for_each_member([&](const std::string& content, const JsonField& id) {
      id.expect(!content.empty(), "a token that is not empty");
      tokens[read_id(id)] = {read_id(id), content, special[content], !special[content]};
    });
    return tokens;
  }

  std::filesystem::path folder_;
  JsonFile config_, token_map_;
  bool older_layout_;
};

}  // namespace lamina::detail
