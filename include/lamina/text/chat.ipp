#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <variant>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/text/chat.hpp>
#include <lamina/text/detail/load.hpp>
#include <lamina/text/detail/recognise.hpp>

namespace lamina::text {

LAMINA_BODY Chat Chat::recognise(const std::filesystem::path& folder, Tokenizer tokenizer) {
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

LAMINA_BODY std::vector<TokenId> Chat::encode(std::span<const Message> messages) const {
  if (messages.empty()) throw InputError("a conversation needs at least one message");
  for (std::size_t at = 0; at < messages.size(); ++at) {
    detail::require_utf8(messages[at].content, detail::concat("message ", at));
  }
  Prompt prompt(tokenizer_, stop_ids_);
  write_(prompt, messages);
  return prompt.encode();
}

LAMINA_BODY void Chat::find_tokens(const std::vector<std::string>& stop_tokens) {
  const auto add_stop = [&](std::optional<TokenId> id) {
    if (id && std::find(stop_ids_.begin(), stop_ids_.end(), *id) == stop_ids_.end()) stop_ids_.push_back(*id);
  };
  for (const std::string& token : stop_tokens) add_stop(tokenizer_.find(token));
  add_stop(tokenizer_.eos());
  encode(std::array{Message{Role::user, "?"}});  // Finds a missing token now, and not in the first conversation.
}

}  // namespace lamina::text
