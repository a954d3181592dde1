#pragma once

#include <filesystem>

#include <lamina/checkpoint/weight_source.hpp>
#include <lamina/layers/log_mel.hpp>

namespace lamina {

/// The sizes of SpeechBrain's ECAPA-TDNN. The defaults are those of `speechbrain/spkrec-ecapa-voxceleb`.
struct EcapaConfig {
  static constexpr Index kSampleRate = 16000;
  static constexpr Index kBlocks = 3;  ///< Block i dilates by i + 1, which no stored shape shows.
  static constexpr Index kRuns = 8;    ///< Of channels, in a block's middle.

  Index bands = 80;
  Index channels = 1024;
  Index joined = 3072;  ///< The channels that are pooled.
  Index squeezed = 128;
  Index attention = 128;
  Index width = 192;  ///< Of the speaker vector.

  /// SpeechBrain's filter bank, without the subtraction of each band's mean.
  LogMelOptions features() const;

  /// A checkpoint has no config, so the sizes come from its shapes.
  static EcapaConfig from(const WeightSource& source);
  static EcapaConfig read(const std::filesystem::path& folder);
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/ecapa/config.ipp>
#endif
