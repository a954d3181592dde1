#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/plain_parts.hpp>
#include <lamina/text/tokenizer.hpp>

namespace lamina::text {

/// Who a message is from. An observation is the result of a tool.
enum class Role { system, user, assistant, observation };

/// The assistant's call of a tool.
struct ToolCall {
  std::string name;
  std::string arguments = "{}";  ///< As JSON text.
  std::string id = {};           ///< Left out if it is empty.
};

/// One turn of a conversation, in UTF-8. Only a chat template can write `tool_calls` and `fields`.
struct Message {
  Role role;
  std::string content;
  std::vector<ToolCall> tool_calls = {};
  /// A JSON object of further members, such as `{"tool_call_id": "a1"}`. One called `role` or `content` replaces that.
  std::string fields = {};
};

/// With this, `auto [role, content] = message` binds those two members, whatever others there are.
template <std::size_t At, class Self>
  requires std::same_as<std::remove_cvref_t<Self>, Message>
constexpr auto&& get(Self&& message) {
  if constexpr (At == 0) {
    return std::forward<Self>(message).role;
  } else {
    return std::forward<Self>(message).content;
  }
}

/// What a chat format writes to. The parts are joined and tokenized as one text, as a chat template's output is.
class Prompt {
 public:
  /// The format's own text. Special tokens in it are parsed.
  Prompt& markup(std::string_view text);

  /// A control token, which the tokenizer must have as an added token.
  Prompt& control(std::string_view token);

  /// A message's text. No part of it becomes a control token.
  Prompt& content(std::string_view text);

  /// The tokenizer's `bos_token`, which it must have.
  Prompt& bos();
  /// The tokenizer's `eos_token`, which it must have.
  Prompt& eos();

 private:
  friend class Chat;

  Prompt(const Tokenizer& tokenizer, std::vector<TokenId> reserved);

  Prompt& named(std::optional<TokenId> id, std::string_view key);
  std::vector<TokenId> encode() const;

  const detail::Pipeline* pipeline_;
  std::string text_;
  detail::PlainParts plain_;
};

/// A way to lay out conversations, which a Chat takes.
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

/// \cond
template <>
struct std::tuple_size<lamina::text::Message> : std::integral_constant<std::size_t, 2> {};

template <std::size_t At>
struct std::tuple_element<At, lamina::text::Message> : std::conditional<At == 0, lamina::text::Role, std::string> {};
/// \endcond

#ifndef LAMINA_COMPILED
#include <lamina/text/prompt.ipp>
#endif
