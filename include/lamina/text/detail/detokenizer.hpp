#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/detail/clean_up.hpp>
#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/byte_tokens.hpp>
#include <lamina/text/detail/decode_state.hpp>
#include <lamina/text/detail/normalizer.hpp>
#include <lamina/text/detail/pre_tokenizer.hpp>
#include <lamina/text/detail/strings.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

/// Turns tokens into text one at a time. With no steps, a token is its own bytes.
class Detokenizer {
 public:
  /// Takes a token, and whether it is the first of the text.
  using Step = std::function<std::string(std::string_view, bool)>;

  Detokenizer() = default;
  /// With `first_until_text`, a token counts as the first if those before it gave nothing.
  Detokenizer(Step step, bool first_until_text) : steps_{std::move(step)}, first_until_text_(first_until_text) {}
  explicit Detokenizer(const JsonField& stage) {
    if (!stage) steps_.emplace_back([](std::string_view token, bool first) { return concat(first ? "" : " ", token); });
    for_each_step(stage, "decoders", [&](const JsonField& step, const std::string& type) { read_step(step, type); });
  }

  /// Ends with clean_up_spaces.
  void clean_up() { cleans_up_ = true; }

  /// What a token stands for, before the steps that act on the whole text.
  std::string bytes(std::string_view token, bool first) const {
    std::string rewritten(token);
    for (const Step& step : steps_) rewritten = step(rewritten, first);
    return rewritten;
  }

  /// Appends to `text` the characters that `token` completes.
  void push(DecodeState& state, std::string_view token, std::string& text) const {
    const std::string added = bytes(token, !state.started);
    state.started = state.started || !first_until_text_ || !added.empty();
    state.pending += added;
    take(state, false, text);
  }

  /// What is left at the end of the text. The state is then as new.
  std::string finish(DecodeState& state) const {
    std::string rest;
    take(state, true, rest);
    state = {};
    return rest;
  }

 private:
  void take(DecodeState& state, bool at_end, std::string& text) const {
    const std::size_t start = text.size();
    move_characters(state.pending, at_end, text);
    for (; state.stripped < strip_count_ && text.compare(start, strip_.size(), strip_) == 0; ++state.stripped) {
      text.erase(start, strip_.size());
    }
    if (text.size() > start) state.stripped = strip_count_;
    if (!cleans_up_ || state.keeps_spaces) return;
    const std::string_view fresh = std::string_view(text).substr(start);
    const std::size_t settled = at_end ? fresh.size() : trim_end(fresh, awaits_clean_up).size();
    std::string clean;
    if (settled > 0 || at_end) clean = clean_up_spaces(std::exchange(state.held, {}).append(fresh.substr(0, settled)));
    state.held += fresh.substr(settled);
    text.replace(start, text.npos, clean);
  }

  void read_step(const JsonField& step, const std::string& type) {
    if (type == "Fuse") {
      fused_ = true;
    } else if (type == "Strip" && fused_ && strip_.empty()) {
      if (step["stop"].integer(0, kMaxTokenId) != 0) step["stop"].refuse();
      strip_ = step["content"].filled_string();
      strip_count_ = step["start"].integer(0, kMaxTokenId);
    } else if (type == "Strip" || fused_ || holds_bytes_) {
      // Such a step would act across tokens, or on part of a character.
      throw ConfigError(step["type"].where(), ": \"", type, "\" at this place in the sequence is not implemented");
    } else if (type == "ByteLevel") {
      steps_.emplace_back([](std::string_view token, bool) { return from_byte_alphabet(token); });
      fused_ = true;
    } else if (type == "ByteFallback") {
      steps_.emplace_back([](std::string_view token, bool) {
        const auto byte = from_fallback_token(token);
        return byte ? std::string(1, *byte) : std::string(token);
      });
      holds_bytes_ = true;
    } else if (type == "Replace") {
      if (step["pattern"]["Regex"]) step["pattern"].refuse();
      steps_.emplace_back([from = step["pattern"]["String"].filled_string(), to = step["content"].string()](
                              std::string_view token, bool) { return replace_all(token, from, to); });
    } else if (type == "WordPiece") {
      steps_.emplace_back([prefix = step["prefix"] ? step["prefix"].string() : "##",
                           cleans = step["cleanup"].flag(true)](std::string_view token, bool first) {
        if (!first && token.starts_with(prefix)) return std::string(token.substr(prefix.size()));
        const std::string word = concat(first ? "" : " ", token);
        return cleans ? clean_up_spaces(word) : word;
      });
    } else if (type == "Metaspace") {
      steps_.emplace_back([space = Metaspace(step)](std::string_view token, bool first) {
        return replace_all(token, space.mark, first && space.prefix_first ? "" : " ");
      });
    } else {
      step["type"].refuse();
    }
  }

  std::vector<Step> steps_;
  bool first_until_text_ = false, cleans_up_ = false, fused_ = false, holds_bytes_ = false;
  std::string strip_;
  Index strip_count_ = 0;
};

}  // namespace lamina::text::detail
