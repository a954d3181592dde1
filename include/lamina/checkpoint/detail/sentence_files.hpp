#pragma once

// The files that sentence-transformers saves beside an encoder. Each module that the first lists may also have a
// config.json in a folder of its own.
#include <string_view>

namespace lamina::detail {

inline constexpr std::string_view kModulesJson = "modules.json";
inline constexpr std::string_view kSentenceEncoderJson = "sentence_bert_config.json";
inline constexpr std::string_view kSentenceModelJson = "config_sentence_transformers.json";

}  // namespace lamina::detail
