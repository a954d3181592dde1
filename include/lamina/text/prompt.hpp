#pragma once

#include <algorithm>
#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/tokenizer.hpp>

namespace lamina::text {

/// An observation is the result of a tool.
enum class Role { system, user, assistant, observation };

struct Message {
  Role role;
  std::string content;
};

/// What a chat format writes to. The parts are joined and tokenized as one text, as a chat template's output is.
class Prompt {
 public:
  /// The format's own text. Special tokens in it are parsed.
  Prompt& markup(std::string_view text) {
    text_ += text;
    return *this;
  }

  /// A control token, which the tokenizer must have as an added token.
  Prompt& control(std::string_view token) {
    const auto id = pipeline_->vocabulary.find_added(token);
    if (!id) throw ConfigError(pipeline_->file, ": the chat format needs the added token \"", token, "\"");
    if (std::find(plain_.reserved.begin(), plain_.reserved.end(), *id) == plain_.reserved.end()) {
      plain_.reserved.push_back(*id);
    }
    return markup(token);
  }

  /// A message's text. No part of it becomes a control token.
  Prompt& content(std::string_view text) {
    if (!text.empty()) plain_.ranges.push_back({text_.size(), text_.size() + text.size()});
    return markup(text);
  }

  Prompt& bos() { return named(pipeline_->bos, "bos_token"); }
  Prompt& eos() { return named(pipeline_->eos, "eos_token"); }

 private:
  friend class Chat;

  Prompt(const Tokenizer& tokenizer, std::vector<TokenId> reserved)
      : pipeline_(tokenizer.pipeline_.get()), plain_{.ranges = {}, .reserved = std::move(reserved)} {}

  Prompt& named(std::optional<TokenId> id, std::string_view key) {
    const auto* entry = id ? pipeline_->vocabulary.at(*id) : nullptr;
    if (entry == nullptr)
      throw ConfigError(pipeline_->file, ": the chat format needs ", key, " in tokenizer_config.json");
    return control(entry->token);
  }

  std::vector<TokenId> encode() const {
    detail::require_utf8(text_, "the chat format's output");
    std::vector<TokenId> ids;
    pipeline_->encode(text_, plain_, ids);
    return ids;
  }

  const detail::Pipeline* pipeline_;
  std::string text_;
  detail::PlainParts plain_;
};

/// `write` lays out a conversation of one message or more, and then opens the assistant's turn.
/// `stop_tokens` end that turn, besides the tokenizer's own end token.
template <class Format>
concept ChatFormat = std::copy_constructible<Format> &&
                     requires(const Format& format, Prompt& prompt, std::span<const Message> messages) {
                       { format.name() } -> std::convertible_to<std::string_view>;
                       { format.stop_tokens() } -> std::convertible_to<std::vector<std::string>>;
                       format.write(prompt, messages);
                     };

}  // namespace lamina::text
