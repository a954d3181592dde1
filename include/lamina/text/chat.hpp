#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/chat_formats.hpp>
#include <lamina/text/chat_template.hpp>
#include <lamina/text/prompt.hpp>
#include <lamina/text/tokenizer.hpp>

namespace lamina::text {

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

  /// Runs a chat template.
  Chat(Tokenizer tokenizer, const ChatTemplate& source);

  /// Runs the folder's chat template. If it has none, the added tokens pick a built-in format.
  /// Throws UnknownChatFormat if the template cannot be parsed, or if no format fits.
  static Chat recognise(const std::filesystem::path& folder, Tokenizer tokenizer);

  /// The whole prompt, up to where the assistant's answer starts.
  std::vector<TokenId> encode(std::span<const Message> messages) const;

  /// The same with tools and variables. A typed format has no place for them, and throws InputError.
  std::vector<TokenId> encode(std::span<const Message> messages, const ChatOptions& options) const;

  /// The ids of what ChatTemplate::render_json gives. A typed format throws InputError.
  std::vector<TokenId> encode_json(std::string_view request) const;

  /// The ids that end an answer.
  std::vector<TokenId> stop_ids() const { return stop_ids_; }

  /// The name of the format, such as "ChatML". A template has that of the built-in format whose tokens it writes, or
  /// else "template".
  const std::string& name() const { return name_; }

 private:
  void add_stops(const std::vector<std::string>& stop_tokens);
  void find_tokens(const std::vector<std::string>& stop_tokens);

  Tokenizer tokenizer_;
  std::string name_;
  std::function<void(Prompt&, std::span<const Message>)> write_;
  std::shared_ptr<const detail::TemplateSet> templates_;  // Null for a typed format, which has write_.
  std::vector<TokenId> stop_ids_;
  std::vector<TokenId> turn_ids_;  // The tokens that a template marks turns with, special or not.
};

}  // namespace lamina::text

#ifndef LAMINA_COMPILED
#include <lamina/text/chat.ipp>
#endif
