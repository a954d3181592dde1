#pragma once

#include <cstddef>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/text/chat_formats.hpp>
#include <lamina/text/detail/strings.hpp>

namespace lamina::text {
namespace detail {

/// Formats differ only in what they call an observation. An empty name means that `format` has none.
inline std::string_view role_name(Role role, std::string_view format, std::string_view observation = {}) {
  if (role == Role::system) return "system";
  if (role == Role::user) return "user";
  if (role == Role::assistant) return "assistant";
  if (observation.empty()) throw InputError("the ", format, " chat format does not implement the observation role");
  return observation;
}

/// Jinja's `trim` filter.
inline std::string_view jinja_trim(std::string_view text) { return trim(text, is_python_space); }

/// Removes a leading system message from `messages`, and returns it.
inline const Message* take_system(std::span<const Message>& messages) {
  if (messages.empty() || messages.front().role != Role::system) return nullptr;
  const Message* system = &messages.front();
  messages = messages.subspan(1);
  return system;
}

/// What follows the `<think>` block of an answer.
inline std::string_view without_reasoning(std::string_view answer) {
  constexpr std::string_view end = "</think>";
  const std::size_t at = answer.rfind(end);
  if (at == std::string_view::npos) return answer;
  return trim_start(answer.substr(at + end.size()), [](char32_t code) { return code == '\n'; });
}

}  // namespace detail

LAMINA_BODY void ChatMl::write(Prompt& prompt, std::span<const Message> messages) const {
  const auto open = [&](std::string_view role) -> Prompt& { return prompt.control("<|im_start|>").markup(role); };
  const auto close = [&] { prompt.control("<|im_end|>").markup("\n"); };
  const auto is = [&](std::size_t at, Role role) { return at < messages.size() && messages[at].role == role; };
  std::size_t last_question = 0;
  for (std::size_t at = 0; at < messages.size(); ++at) last_question = is(at, Role::user) ? at : last_question;

  if (bos) prompt.bos();
  if (!default_system.empty() && !is(0, Role::system)) {
    open("system\n").markup(default_system);
    close();
  }
  for (std::size_t at = 0; at < messages.size(); ++at) {
    const std::string_view content = messages[at].content;
    if (tool_response && is(at, Role::observation)) {
      if (at == 0 || !is(at - 1, Role::observation)) open("user");
      prompt.markup("\n<tool_response>\n").content(content).markup("\n</tool_response>");
      if (is(at + 1, Role::observation)) continue;
    } else {
      const bool drop = drop_reasoning && is(at, Role::assistant) && at < last_question;
      open(detail::role_name(messages[at].role, name(), "tool"))
          .markup("\n")
          .content(drop ? detail::without_reasoning(content) : content);
    }
    close();
  }
  open("assistant\n").markup(reply_start);
}

LAMINA_BODY void Llama3::write(Prompt& prompt, std::span<const Message> messages) const {
  const auto open = [&](Role role) -> Prompt& {
    prompt.control("<|start_header_id|>").markup(detail::role_name(role, name()));
    return prompt.control("<|end_header_id|>").markup("\n\n");
  };
  prompt.bos();
  if (!preamble.empty()) {
    open(Role::system).markup(preamble);
    if (const Message* system = detail::take_system(messages)) prompt.content(detail::jinja_trim(system->content));
    prompt.control("<|eot_id|>");
  }
  for (const Message& message : messages)
    open(message.role).content(detail::jinja_trim(message.content)).control("<|eot_id|>");
  open(Role::assistant);
}

LAMINA_BODY void Zephyr::write(Prompt& prompt, std::span<const Message> messages) {
  for (const Message& message : messages) {
    prompt.markup("<|").markup(detail::role_name(message.role, name())).markup("|>\n");
    prompt.content(message.content).eos().markup("\n");
  }
  prompt.markup("<|assistant|>\n");
}

LAMINA_BODY void Mistral::write(Prompt& prompt, std::span<const Message> messages) const {
  const auto refuse_order = [] {
    throw InputError("the Mistral chat format needs user and assistant messages to alternate after an optional system ",
                     "message, with the user first and last");
  };
  const Message* system = detail::take_system(messages);
  if (messages.size() % 2 == 0) refuse_order();
  prompt.bos();
  for (std::size_t at = 0; at < messages.size(); ++at) {
    const std::string_view content = messages[at].content;
    if (messages[at].role != (at % 2 == 0 ? Role::user : Role::assistant)) refuse_order();
    if (at % 2 == 1) {
      prompt.markup(before_answer)
          .content(trim_answer ? detail::jinja_trim(content) : content)
          .eos()
          .markup(after_answer);
      continue;
    }
    prompt.markup(open);
    if (system != nullptr && at == (system_last ? messages.size() - 1 : 0))
      prompt.content(system->content).markup("\n\n");
    prompt.content(content).markup(close);
  }
}

LAMINA_BODY void Glm4::write(Prompt& prompt, std::span<const Message> messages) {
  prompt.control("[gMASK]").control("<sop>");
  for (const Message& message : messages) {
    if (message.content.empty()) continue;
    prompt.control(detail::concat("<|", detail::role_name(message.role, name(), "observation"), "|>"));
    prompt.markup("\n").content(message.content);
  }
  prompt.control("<|assistant|>");
}

}  // namespace lamina::text
