#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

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
  Detokenizer() = default;
  explicit Detokenizer(const JsonField& stage) {
    if (!stage) steps_.emplace_back([](std::string_view token, bool first) { return concat(first ? "" : " ", token); });
    for_each_step(stage, "decoders", [&](const JsonField& step, const std::string& type) { read_step(step, type); });
  }

  /// Appends to `text` the characters that `token` completes.
  void push(DecodeState& state, std::string_view token, std::string& text) const {
    std::string rewritten;
    for (const Step& step : steps_) token = rewritten = step(token, !state.started);
    state.started = true;
    state.pending += token;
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
  /// Takes a token, and whether it is the first of the text.
  using Step = std::function<std::string(std::string_view, bool)>;

  void take(DecodeState& state, bool at_end, std::string& text) const {
    const std::size_t start = text.size();
    move_characters(state.pending, at_end, text);
    for (; state.stripped < strip_count_ && text.compare(start, strip_.size(), strip_) == 0; ++state.stripped) {
      text.erase(start, strip_.size());
    }
    if (text.size() > start) state.stripped = strip_count_;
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
    } else if (type == "Metaspace") {
      steps_.emplace_back([space = Metaspace(step)](std::string_view token, bool first) {
        return replace_all(token, space.mark, first && space.prefix_first ? "" : " ");
      });
    } else {
      step["type"].refuse();
    }
  }

  std::vector<Step> steps_;
  bool fused_ = false, holds_bytes_ = false;
  std::string strip_;
  Index strip_count_ = 0;
};

}  // namespace lamina::text::detail
