#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/types.hpp>

namespace lamina {

/// The ids on either side of a clip.
struct SpeechPrompt {
  std::vector<TokenId> before;
  std::vector<TokenId> after;

  Index size() const { return std::ssize(before) + std::ssize(after); }
};

/// The strings of SpeechLLM's prompt.
struct SpeechPromptFormat {
  /// What the published model was trained to tell.
  static constexpr std::array<std::string_view, 6> kFields{"SpeechActivity", "Transcript", "Gender",
                                                           "Emotion",        "Age",        "Accent"};

  std::string opening = "Instruction:\n";
  std::string before_clip = "\n\nInput: \n<speech>";
  std::string after_clip = "</speech>\n\nOutput:";
  std::string output = "\n<s>";  ///< Tokenized apart from `after_clip`.

  /// The instruction that asks for `fields`.
  static std::string asking_for(const std::vector<std::string>& fields = {"Transcript"}) {
    std::string list;
    for (const std::string& field : fields) list += (list.empty() ? "" : ", ") + field;
    return "Give me the following information about the audio [" + list + "]";
  }

  /// `tokenizer` is a text::Tokenizer, or anything else whose encode(text) adds no ids of its own.
  SpeechPrompt encode(const auto& tokenizer, const std::string& instruction = asking_for()) const {
    SpeechPrompt prompt{tokenizer.encode(opening + instruction + before_clip), tokenizer.encode(after_clip)};
    for (const TokenId id : tokenizer.encode(output)) prompt.after.push_back(id);
    return prompt;
  }
};

}  // namespace lamina
