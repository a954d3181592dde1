#pragma once

// What the settings beside a vocabulary add to it.

#include <algorithm>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/detail/tokenizer_settings.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/pipeline.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

/// The tokens to lay over a vocabulary, from each place that declares some.
struct DeclaredTokens {
  std::vector<AddedToken> own;  ///< Those of a tokenizer.json, whose ids hold.
  std::map<TokenId, AddedToken> numbered;
  std::vector<AddedToken> named, listed;

  DeclaredTokens(const TokenizerSettings& settings, const TokenizerSettings::Defaults& defaults)
      : numbered(settings.numbered()), named(settings.all_named(defaults)), listed(settings.listed_anywhere()) {}

  /// Makes each named or listed token a plain special one, whatever flags it was declared with.
  void reset_flags() {
    std::map<std::string, bool> special;
    for (auto* list : {&named, &listed}) {
      for (AddedToken& token : *list) special[(token = {0, token.content}).content] = true;
    }
    for (auto& [id, token] : numbered) {
      if (special[token.content]) token = {id, token.content};
    }
  }

  /// As in transformers, a token that the vocabulary lacks gets the next free id: a declared id only gives the order.
  void add_to(Pipeline& pipeline) const {
    Vocabulary& vocabulary = pipeline.vocabulary;
    std::map<std::string, AddedToken> tokens;
    const auto keep = [&](const AddedToken& token) {
      vocabulary.add_token(token.content, token.id, token.special);
      tokens[token.content] = token;
    };
    const auto place = [&](AddedToken token) {
      token.id = vocabulary.find(token.content).value_or(static_cast<TokenId>(vocabulary.size()));
      if (token.id > kMaxTokenId) throw ConfigError(pipeline.file, ": an added token needs an id above ", kMaxTokenId);
      token.special = token.special || vocabulary.is_special(token.id);
      keep(token);
    };
    for (const AddedToken& token : own) keep(token);
    std::map<std::string, bool> has_role;
    for (const AddedToken& token : named) has_role[token.content] = true;
    for (auto [id, token] : numbered) {
      if (const auto same = tokens.find(token.content); same != tokens.end()) {
        token.normalized = same->second.normalized;  // It goes with the file's normalizer, which a class may not use.
        if (same->second == token) continue;
      }
      token.special = token.special || has_role[token.content];
      place(token);
    }
    // A token that has an id keeps its flags. Any other takes those of its last mention, not counting repeats.
    std::map<std::string, std::vector<AddedToken>> mentions;
    for (const auto* list : {&named, &listed}) {
      for (const AddedToken& token : *list) {
        if (tokens.contains(token.content) && !mentions.contains(token.content)) continue;
        std::vector<AddedToken>& earlier = mentions[token.content];
        if (std::ranges::count(earlier, token) == 0) place(earlier.emplace_back(token));
      }
    }
    for (const auto& [content, token] : tokens) pipeline.add(token);
  }
};

/// The id of the token that has a role. If no file and no default gives it, a special token with a `usual` spelling.
inline std::optional<TokenId> find_role(const TokenizerSettings& settings, std::string_view role,
                                        const TokenizerSettings::Defaults& defaults,
                                        std::initializer_list<std::string_view> usual, const Vocabulary& vocabulary) {
  if (const auto token = settings.named(role, defaults)) {
    const auto id = vocabulary.find(token->content);
    settings[role].expect(id.has_value(), "a token of the vocabulary");
    return id;
  }
  if (settings.has(role)) return std::nullopt;
  if (const auto token = settings.mapped(role)) return vocabulary.find(token->content);
  for (const std::string_view token : usual) {
    if (const auto id = vocabulary.find(token); id && vocabulary.is_special(*id)) return id;
  }
  return std::nullopt;
}

/// Reads the settings that hold for any kind of vocabulary, once its tokens are all there.
inline void read_common_settings(const TokenizerSettings& settings, const TokenizerSettings::Defaults& defaults,
                                 bool is_bpe, Pipeline& pipeline) {
  const Vocabulary& vocabulary = pipeline.vocabulary;
  pipeline.bos = find_role(settings, "bos_token", defaults, {"<s>", "<|begin_of_text|>"}, vocabulary);
  pipeline.eos = find_role(settings, "eos_token", defaults, {"</s>", "<|end_of_text|>", "<|endoftext|>"}, vocabulary);
  pipeline.parses_special_tokens = !settings["split_special_tokens"].flag(false);
  const bool insists = settings["clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"].flag(false);
  if ((!is_bpe || insists) && settings["clean_up_tokenization_spaces"].flag(false)) pipeline.detokenizer.clean_up();
}

}  // namespace lamina::text::detail
