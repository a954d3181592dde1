#pragma once

#include <map>
#include <string>
#include <vector>

#include <lamina/core/error.hpp>

namespace lamina::text {

/// A checkpoint has no chat format, or a template that cannot be run. It can still continue raw text.
class UnknownChatFormat : public ConfigError {
 public:
  using ConfigError::ConfigError;
};

/// What a chat template gets besides the messages.
struct ChatOptions {
  /// The tools that the model may call, each as the JSON text of its schema.
  std::vector<std::string> tools = {};
  /// Other variables by name, each as JSON text, such as `{"enable_thinking", "false"}` or the list `documents`.
  std::map<std::string, std::string> variables = {};
  /// Ends the prompt by opening the assistant's turn.
  bool add_generation_prompt = true;
};

}  // namespace lamina::text
