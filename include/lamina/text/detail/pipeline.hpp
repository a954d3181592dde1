#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/types.hpp>
#include <lamina/text/detail/added_tokens.hpp>
#include <lamina/text/detail/detokenizer.hpp>
#include <lamina/text/detail/normalizer.hpp>
#include <lamina/text/detail/plain_parts.hpp>
#include <lamina/text/detail/pre_tokenizer.hpp>
#include <lamina/text/detail/regex.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

inline bool is_control(const AddedToken& token, const PlainParts& plain) {
  return token.special || std::find(plain.reserved.begin(), plain.reserved.end(), token.id) != plain.reserved.end();
}

inline bool overlaps(Range place, const PlainParts& plain) {
  const auto next = std::partition_point(plain.ranges.begin(), plain.ranges.end(),
                                         [&](const Range& part) { return part.end <= place.begin; });
  return next != plain.ranges.end() && next->begin < place.end;
}

/// Where the `plain` parts lie once `stretch` of `text` is normalized.
inline PlainParts after_normalizing(const PlainParts& plain, const Normalizer& normalizer, std::string_view text,
                                    Range stretch) {
  const auto moved = [&](std::size_t at) {
    return normalizer(Range{stretch.begin, std::clamp(at, stretch.begin, stretch.end)}.of(text)).size();
  };
  PlainParts parts;
  for (const Range part : plain.ranges) {
    if (part.end <= stretch.begin || part.begin >= stretch.end) continue;
    parts.ranges.push_back({moved(part.begin), moved(part.end)});
  }
  return parts;
}

/// All the stages of a tokenizer, whichever file they came from.
struct Pipeline {
  /// Appends the ids of one word.
  using Model = std::function<void(const Vocabulary&, std::string_view, std::vector<TokenId>&)>;

  std::string file;
  Vocabulary vocabulary;
  AddedTokens raw_tokens, normalized_tokens;
  /// A normalized token decodes as it is matched, which may be with the space before it.
  std::map<TokenId, std::string> normal_spellings;
  Normalizer normalizer;
  PreTokenizer pre_tokenizer;
  Model model;
  Detokenizer detokenizer;
  std::vector<TokenId> prefix, suffix;
  std::optional<TokenId> bos, eos;
  bool parses_special_tokens = true;  ///< If false, only a chat's own markup can spell one.

  /// The normalizer must be set first.
  void add(const AddedToken& token) {
    vocabulary.add_token(token.content, token.id, token.special);
    if (!token.normalized) return raw_tokens.add(token.content, token);
    normalized_tokens.add(normal_spellings[token.id] = normalizer(token.content), token);
  }

  /// Appends the ids of valid UTF-8.
  void encode(std::string_view text, const PlainParts& plain, std::vector<TokenId>& ids) const {
    const auto on_token = [&](TokenId id) { ids.push_back(id); };
    const PreTokenizer::Sink on_word = [&](std::string_view word, bool) { model(vocabulary, word, ids); };
    const auto on_stretch = [&](Range stretch) {
      const std::string normal = normalizer(stretch.of(text));
      std::optional<PlainParts> moved;  // Seldom needed: few tokenizers normalize their control tokens.
      const auto allow = [&](const AddedToken& token, Range match) {
        if (!is_control(token, plain)) return true;
        if (!moved) moved = after_normalizing(plain, normalizer, text, stretch);
        return !overlaps(match, *moved);
      };
      const bool at_start = stretch.begin == 0 && !normalizer.strips(text.substr(0, first_char(text).size));
      const auto on_text = [&](Range part) { pre_tokenizer(part.of(normal), at_start && part.begin == 0, on_word); };
      normalized_tokens.split(normal, allow, on_text, on_token);
    };
    const auto allow = [&](const AddedToken& token, Range match) {
      return !is_control(token, plain) || !overlaps(match, plain);
    };
    raw_tokens.split(text, allow, on_stretch, on_token);
  }

  /// What the detokenizer is given for `id`, or null if it is left out.
  const std::string* spelling(TokenId id, bool skip_special) const {
    if (id < 0) throw InputError("cannot decode the negative token id ", id);
    const Vocabulary::Entry* entry = vocabulary.at(id);
    if (entry == nullptr || (skip_special && entry->special)) return nullptr;
    const auto normal = normal_spellings.find(id);
    return normal == normal_spellings.end() ? &entry->token : &normal->second;
  }

  /// Appends to `text` the characters that `id` completes.
  void decode(DecodeState& state, TokenId id, bool skip_special, std::string& text) const {
    if (const std::string* token = spelling(id, skip_special)) detokenizer.push(state, *token, text);
  }
};

}  // namespace lamina::text::detail
