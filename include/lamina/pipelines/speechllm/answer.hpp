#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lamina {

/// One thing that SpeechLLM tells of a clip.
struct SpeechField {
  std::string name;
  std::string value;

  bool operator==(const SpeechField&) const = default;
};

/// The fields of SpeechLLM's answer, which only looks like JSON: it may have a trailing comma, bare values, quotes
/// inside a value, or no end. Of fields with one name the first counts.
std::vector<SpeechField> parse_speech_fields(std::string_view answer);

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/speechllm/answer.ipp>
#endif
