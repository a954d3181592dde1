#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <variant>

#include <lamina/text/chat_formats.hpp>
#include <lamina/text/detail/strings.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

using BuiltInFormat = std::variant<ChatMl, Llama3, Zephyr, Mistral, Glm4>;

/// The format whose markers are in a prompt that a template wrote. It lends the template its name and stop tokens.
inline std::optional<BuiltInFormat> format_of(std::string_view prompt) {
  if (contains(prompt, "<|im_start|>") && contains(prompt, "<|im_end|>")) return ChatMl{};
  if (contains(prompt, "<|start_header_id|>")) return Llama3{};
  if (contains(prompt, "[gMASK]<sop>")) return Glm4{};
  if (contains(prompt, "[INST]")) return Mistral{};
  if (contains(prompt, "<|user|>\n") && contains(prompt, "</s>\n<|assistant|>")) return Zephyr{};
  return std::nullopt;
}

/// For a checkpoint that has no template.
inline std::optional<BuiltInFormat> format_of(const Vocabulary& vocabulary) {
  const auto has = [&](std::initializer_list<std::string_view> tokens) {
    return std::all_of(tokens.begin(), tokens.end(),
                       [&](auto token) { return vocabulary.find_added(token).has_value(); });
  };
  if (has({"<|im_start|>", "<|im_end|>"})) return ChatMl{};
  if (has({"<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"})) return Llama3{};
  if (has({"[gMASK]", "<sop>", "<|user|>", "<|assistant|>"})) return Glm4{};
  if (has({"[INST]", "[/INST]"})) return Mistral{};
  return std::nullopt;
}

}  // namespace lamina::text::detail
