#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/chat_formats.hpp>
#include <lamina/text/detail/recognise.hpp>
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
    for (const std::string& token : format.stop_tokens()) add_stop(tokenizer_.find(token));
    add_stop(tokenizer_.eos());
    encode(std::array{Message{Role::user, "?"}});  // Finds a missing token now, and not in the first conversation.
  }

  /// Picks a built-in format from the folder's chat template, or from the added tokens if it has no template.
  static Chat recognise(const std::filesystem::path& folder, Tokenizer tokenizer) {
    if (!detail::is_folder(folder)) throw FileError(folder, ": not a folder");
    const auto source = detail::ChatTemplate::read(folder);
    const auto format = source ? detail::format_of(*source) : detail::format_of(tokenizer.pipeline_->vocabulary);
    if (!format) {
      throw UnknownChatFormat(
          source ? source->origin() + ": not a known chat format"
                 : folder.string() + ": has no chat template, and no special tokens of a known chat format",
          " (ChatML, Llama 3, Zephyr, Mistral, GLM-4)");
    }
    return std::visit([&](const auto& known) { return Chat(std::move(tokenizer), known); }, *format);
  }

  /// The whole prompt, up to where the assistant's answer starts.
  std::vector<TokenId> encode(std::span<const Message> messages) const {
    if (messages.empty()) throw InputError("a conversation needs at least one message");
    for (std::size_t at = 0; at < messages.size(); ++at) {
      detail::require_utf8(messages[at].content, detail::concat("message ", at));
    }
    Prompt prompt(tokenizer_, stop_ids_);
    write_(prompt, messages);
    return prompt.encode();
  }

  /// The ids that end an answer.
  std::vector<TokenId> stop_ids() const { return stop_ids_; }

  const std::string& name() const { return name_; }

 private:
  void add_stop(std::optional<TokenId> id) {
    if (id && std::find(stop_ids_.begin(), stop_ids_.end(), *id) == stop_ids_.end()) stop_ids_.push_back(*id);
  }

  Tokenizer tokenizer_;
  std::string name_;
  std::function<void(Prompt&, std::span<const Message>)> write_;
  std::vector<TokenId> stop_ids_;
};

}  // namespace lamina::text
