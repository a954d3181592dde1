#pragma once

#include <filesystem>
#include <string_view>

#include <lamina/checkpoint/config_file.hpp>

namespace lamina::detail {

inline constexpr std::string_view kProcessorConfigJson = "processor_config.json";
inline constexpr std::string_view kPreprocessorConfigJson = "preprocessor_config.json";

/// The settings of a folder's audio feature extractor, wherever transformers has saved them; empty if nowhere.
inline ConfigFile read_extractor_config(const std::filesystem::path& folder) {
  const ConfigFile processor = ConfigFile::read_optional(folder / kProcessorConfigJson);
  const std::string_view part = processor.spelling({"feature_extractor", "audio_processor"});
  return processor.has(part) ? processor.child(part) : ConfigFile::read_optional(folder / kPreprocessorConfigJson);
}

}  // namespace lamina::detail
