#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/text/prompt.hpp>

// The built-in chat formats. The concept ChatFormat says what their functions do.
namespace lamina::text {

/// `<|im_start|>role\n...<|im_end|>\n`: SmolLM2, Qwen2, Qwen3 and many fine-tunes.
struct ChatMl {
  /// Used when the conversation does not start with a system message.
  std::string default_system = {};
  /// Written after the assistant's header, such as `<think>\n`.
  std::string reply_start = {};
  /// Starts with the tokenizer's `bos_token`.
  bool bos = false;
  /// Leaves out the `<think>` block of answers that come before the last user message.
  bool drop_reasoning = false;
  /// Writes observations as `<tool_response>` blocks of a user turn, and not as `tool` turns.
  bool tool_response = false;

  static std::string_view name() { return "ChatML"; }
  static std::vector<std::string> stop_tokens() { return {"<|im_end|>", "<|endoftext|>"}; }
  void write(Prompt& prompt, std::span<const Message> messages) const;
};

/// `<|start_header_id|>role<|end_header_id|>\n\n...<|eot_id|>`.
struct Llama3 {
  /// If not empty, there is always a system turn, and this starts it. Llama 3.1 and later put two dates here.
  std::string preamble = {};

  static std::string_view name() { return "Llama 3"; }
  static std::vector<std::string> stop_tokens() { return {"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>"}; }
  void write(Prompt& prompt, std::span<const Message> messages) const;
};

/// `<|role|>\n...</s>\n`: Zephyr and TinyLlama. Their headers are ordinary text, not tokens.
struct Zephyr {
  static std::string_view name() { return "Zephyr"; }
  static std::vector<std::string> stop_tokens() { return {}; }
  static void write(Prompt& prompt, std::span<const Message> messages);
};

/// `<s>[INST] ...[/INST] ...</s>`. Releases differ in their spaces; the defaults are Mistral 7B v0.3's.
struct Mistral {
  /// Written before a user message.
  std::string open = "[INST] ";
  /// Written after a user message.
  std::string close = "[/INST]";
  /// Written before an answer.
  std::string before_answer = " ";
  /// Written after the end token.
  std::string after_answer = {};
  /// Removes the white space around an answer.
  bool trim_answer = true;
  /// The system message goes before the last user message, and otherwise before the first.
  bool system_last = true;

  static std::string_view name() { return "Mistral"; }
  static std::vector<std::string> stop_tokens() { return {}; }
  void write(Prompt& prompt, std::span<const Message> messages) const;
};

/// `[gMASK]<sop><|role|>\n...`. No token closes a turn: the model stops by opening the next one.
struct Glm4 {
  static std::string_view name() { return "GLM-4"; }
  static std::vector<std::string> stop_tokens() { return {"<|endoftext|>", "<|user|>", "<|observation|>"}; }
  static void write(Prompt& prompt, std::span<const Message> messages);
};

}  // namespace lamina::text

#ifndef LAMINA_COMPILED
#include <lamina/text/chat_formats.ipp>
#endif
