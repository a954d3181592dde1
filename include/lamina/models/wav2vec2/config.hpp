#pragma once

#include <string_view>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/layers/feature_extractor.hpp>
#include <lamina/layers/positional_conv.hpp>
#include <lamina/layers/residual_block.hpp>

namespace lamina {

/// A speech encoder laid out as wav2vec 2.0. Each family's config derives from it.
struct WaveformEncoderConfig {
  Index width = 0;
  FeatureExtractorOptions features;
  PositionalConvOptions positions;
  Index layers = 0;
  BlockOptions block;

  /// The rows that a clip gives; 0 if it is too short.
  Index frames(Index samples) const { return features.frames(samples); }
};

namespace detail {

/// An absent field has transformers' default, which is that of the base size.
WaveformEncoderConfig read_waveform_encoder(const ConfigFile& file, std::string_view type);

}  // namespace detail
}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/wav2vec2/config.ipp>
#endif
