#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <lamina/text/chat_options.hpp>
#include <lamina/text/prompt.hpp>

namespace lamina::text {
namespace detail {
class TemplateSet;

/// Whether a folder has a chat template, in any of the files that can hold one.
bool has_chat_template(const std::filesystem::path& folder);
}  // namespace detail

/// A checkpoint's Jinja chat template, which is run as transformers runs it. Immutable, so threads can share one.
///
/// A template that refuses a conversation, fails on it or passes a limit throws InputError, and one that needs a part
/// of Jinja that is not implemented throws UnknownChatFormat. Both give the line.
class ChatTemplate {
 public:
  /// Reads the folder's templates, and the spellings of its special tokens. Throws UnknownChatFormat if it has none.
  explicit ChatTemplate(const std::filesystem::path& folder);

  /// Takes the templates from `folder`, and the special tokens from the folder of another tokenizer.
  ChatTemplate(const std::filesystem::path& folder, const std::filesystem::path& tokenizer_folder);

  /// The prompt as text. For a model use Chat::encode, which also keeps control tokens out of the messages.
  std::string render(std::span<const Message> messages, const ChatOptions& options = {}) const;

  /// The same for a JSON object of `messages` and any other variables, such as `tools` and `add_generation_prompt`.
  std::string render_json(std::string_view request) const;

 private:
  friend class Chat;

  std::shared_ptr<const detail::TemplateSet> templates_;
};

}  // namespace lamina::text

#ifndef LAMINA_COMPILED
#include <lamina/text/chat_template.ipp>
#endif
