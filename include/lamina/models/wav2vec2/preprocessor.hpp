#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include <lamina/checkpoint/config_file.hpp>

namespace lamina {

/// What a speech encoder expects of its samples.
struct WaveformPreprocessor {
  Index sample_rate = 16000;
  bool normalize = true;

  static WaveformPreprocessor from(const ConfigFile& file);

  /// From `processor_config.json` as transformers 5 saves it, or else from `preprocessor_config.json`.
  /// With neither, transformers' defaults.
  static WaveformPreprocessor read(const std::filesystem::path& folder);

  /// The clip as the encoder takes it: with a mean of 0 and a variance of 1 if `normalize`.
  std::vector<float> operator()(std::span<const float> samples) const;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/wav2vec2/preprocessor.ipp>
#endif
