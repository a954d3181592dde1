#pragma once

#include <filesystem>
#include <vector>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/layers/cross_block.hpp>
#include <lamina/layers/log_mel.hpp>

namespace lamina {

/// The sizes of Whisper, and its features.
struct WhisperConfig {
  Index vocab_size = 0;
  Index width = 0;
  Index audio_positions = 0;  ///< The encoder's rows for one window. Each stands for two frames of features.
  Index max_positions = 0;    ///< The decoder's.
  bool tied = true;
  LogMelOptions features;
  std::vector<BlockOptions> encoder;
  std::vector<CrossBlockOptions<>> decoder;

  /// The samples that the encoder takes at once.
  Index window() const { return 2 * audio_positions * features.hop; }

  /// From `config.json` and the settings of the feature extractor.
  static WhisperConfig from(const ConfigFile& file, const ConfigFile& extractor = {});
  static WhisperConfig read(const std::filesystem::path& folder);
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/whisper/config.ipp>
#endif
