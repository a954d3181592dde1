#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/text/detail/unicode.hpp>
#include <lamina/text/prompt.hpp>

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

/// Jinja's `trim`. Python also counts the four separator controls as white space.
inline std::string_view trim(std::string_view text) {
  const auto drop = [](char32_t code) { return is_space(code) || (code >= 0x1C && code <= 0x1F); };
  return trim_end(trim_start(text, drop), drop);
}

/// Removes a leading system message from `messages`, and returns it.
inline const Message* take_system(std::span<const Message>& messages) {
  if (messages.empty() || messages.front().role != Role::system) return nullptr;
  const Message* system = &messages.front();
  messages = messages.subspan(1);
  return system;
}

}  // namespace detail

/// `<|im_start|>role\n...<|im_end|>\n`: SmolLM2, Qwen2, Qwen3 and many fine-tunes.
struct ChatMl {
  /// Used when the conversation does not start with a system message.
  std::string default_system = {};
  /// Written after the assistant's header, such as `<think>\n`.
  std::string reply_start = {};
  bool bos = false;
  /// Leaves out the `<think>` block of answers that come before the last user message.
  bool drop_reasoning = false;
  /// Writes observations as `<tool_response>` blocks of a user turn, and not as `tool` turns.
  bool tool_response = false;

  static std::string_view name() { return "ChatML"; }
  static std::vector<std::string> stop_tokens() { return {"<|im_end|>", "<|endoftext|>"}; }

  void write(Prompt& prompt, std::span<const Message> messages) const {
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
            .content(drop ? answer(content) : content);
      }
      close();
    }
    open("assistant\n").markup(reply_start);
  }

 private:
  static std::string_view answer(std::string_view content) {
    constexpr std::string_view end = "</think>";
    const std::size_t at = content.rfind(end);
    if (at == std::string_view::npos) return content;
    return detail::trim_start(content.substr(at + end.size()), [](char32_t code) { return code == '\n'; });
  }
};

/// `<|start_header_id|>role<|end_header_id|>\n\n...<|eot_id|>`.
struct Llama3 {
  /// If not empty, there is always a system turn, and this starts it. Llama 3.1 and later put two dates here.
  std::string preamble = {};

  static std::string_view name() { return "Llama 3"; }
  static std::vector<std::string> stop_tokens() { return {"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>"}; }

  void write(Prompt& prompt, std::span<const Message> messages) const {
    const auto open = [&](Role role) -> Prompt& {
      prompt.control("<|start_header_id|>").markup(detail::role_name(role, name()));
      return prompt.control("<|end_header_id|>").markup("\n\n");
    };
    prompt.bos();
    if (!preamble.empty()) {
      open(Role::system).markup(preamble);
      if (const Message* system = detail::take_system(messages)) prompt.content(detail::trim(system->content));
      prompt.control("<|eot_id|>");
    }
    for (const Message& message : messages)
      open(message.role).content(detail::trim(message.content)).control("<|eot_id|>");
    open(Role::assistant);
  }
};

/// `<|role|>\n...</s>\n`: Zephyr and TinyLlama. Their headers are ordinary text, not tokens.
struct Zephyr {
  static std::string_view name() { return "Zephyr"; }
  static std::vector<std::string> stop_tokens() { return {}; }

  static void write(Prompt& prompt, std::span<const Message> messages) {
    for (const Message& message : messages) {
      prompt.markup("<|").markup(detail::role_name(message.role, name())).markup("|>\n");
      prompt.content(message.content).eos().markup("\n");
    }
    prompt.markup("<|assistant|>\n");
  }
};

/// `<s>[INST] ...[/INST] ...</s>`. Releases differ in their spaces; the defaults are Mistral 7B v0.3's.
struct Mistral {
  std::string open = "[INST] ";
  std::string close = "[/INST]";
  std::string before_answer = " ";
  /// Written after the end token.
  std::string after_answer = {};
  bool trim_answer = true;
  /// The system message goes before the last user message, and otherwise before the first.
  bool system_last = true;

  static std::string_view name() { return "Mistral"; }
  static std::vector<std::string> stop_tokens() { return {}; }

  void write(Prompt& prompt, std::span<const Message> messages) const {
    const Message* system = detail::take_system(messages);
    if (messages.size() % 2 == 0) refuse_order();
    prompt.bos();
    for (std::size_t at = 0; at < messages.size(); ++at) {
      const std::string_view content = messages[at].content;
      if (messages[at].role != (at % 2 == 0 ? Role::user : Role::assistant)) refuse_order();
      if (at % 2 == 1) {
        prompt.markup(before_answer).content(trim_answer ? detail::trim(content) : content).eos().markup(after_answer);
        continue;
      }
      prompt.markup(open);
      if (system != nullptr && at == (system_last ? messages.size() - 1 : 0))
        prompt.content(system->content).markup("\n\n");
      prompt.content(content).markup(close);
    }
  }

 private:
  [[noreturn]] static void refuse_order() {
    throw InputError("the Mistral chat format needs user and assistant messages to alternate after an optional system ",
                     "message, with the user first and last");
  }
};

/// `[gMASK]<sop><|role|>\n...`. No token closes a turn: the model stops by opening the next one.
struct Glm4 {
  static std::string_view name() { return "GLM-4"; }
  static std::vector<std::string> stop_tokens() { return {"<|endoftext|>", "<|user|>", "<|observation|>"}; }

  static void write(Prompt& prompt, std::span<const Message> messages) {
    prompt.control("[gMASK]").control("<sop>");
    for (const Message& message : messages) {
      if (message.content.empty()) continue;
      prompt.control(detail::concat("<|", detail::role_name(message.role, name(), "observation"), "|>"));
      prompt.markup("\n").content(message.content);
    }
    prompt.control("<|assistant|>");
  }
};

}  // namespace lamina::text
