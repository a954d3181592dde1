#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/chat_formats.hpp>
#include <lamina/text/prompt.hpp>
#include <lamina/text/tokenizer.hpp>

namespace lamina::text {

/// A checkpoint has no chat format, or one that is not built in. It can still continue raw text.
class UnknownChatFormat : public ConfigError {
 public:
  using ConfigError::ConfigError;
};

/// Turns conversations into prompts. Immutable, so threads can share one.
class Chat {
 public:
  /// Throws ConfigError if the tokenizer lacks a token that the format needs.
  template <ChatFormat Format>
  Chat(Tokenizer tokenizer, const Format& format)
      : tokenizer_(std::move(tokenizer)),
        name_(format.name()),
        write_([format](Prompt& prompt, std::span<const Message> messages) { format.write(prompt, messages); }) {
    find_tokens(format.stop_tokens());
  }

  /// Picks a built-in format from the folder's chat template, or from the added tokens if it has no template.
  /// Throws UnknownChatFormat if none fits.
  static Chat recognise(const std::filesystem::path& folder, Tokenizer tokenizer);

  /// The whole prompt, up to where the assistant's answer starts.
  std::vector<TokenId> encode(std::span<const Message> messages) const;

  /// The ids that end an answer.
  std::vector<TokenId> stop_ids() const { return stop_ids_; }

  /// The name of the format, such as "ChatML".
  const std::string& name() const { return name_; }

 private:
  void find_tokens(const std::vector<std::string>& stop_tokens);

  Tokenizer tokenizer_;
  std::string name_;
  std::function<void(Prompt&, std::span<const Message>)> write_;
  std::vector<TokenId> stop_ids_;
};

}  // namespace lamina::text

#ifndef LAMINA_COMPILED
#include <lamina/text/chat.ipp>
#endif
