#pragma once

#include <string>
#include <vector>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/layers/residual_block.hpp>
#include <lamina/layers/rvq.hpp>
#include <lamina/layers/seanet.hpp>
#include <lamina/models/rope_config.hpp>

namespace lamina {
namespace detail {

/// The sizes of a transformer of Kyutai's, from the fields that start with `prefix`.
AttentionOptions read_kyutai_attention(const ConfigFile& file, const std::string& prefix, Index width, Index heads);

/// The sizes of one that runs along time, with RoPE and a sliding window.
AttentionOptions read_kyutai_temporal_attention(const ConfigFile& file, Index width, Index heads, Index window);

}  // namespace detail

/// The sizes of Mimi. The published value stands in for each absent field.
struct MimiConfig {
  /// The transformers' positions in a frame.
  static constexpr Index kFrameSteps = 2;

  Index sample_rate = 0;
  SeanetOptions seanet;
  std::vector<BlockOptions> blocks;
  SplitRvqOptions quantizer;
  Index upsample_groups = 0;

  /// The samples of a frame.
  Index frame_size() const {
    Index size = kFrameSteps;
    for (const Index ratio : seanet.ratios) size *= ratio;
    return size;
  }
  double frame_seconds() const { return static_cast<double>(frame_size()) / static_cast<double>(sample_rate); }
  Index codebooks() const { return quantizer.all.codebooks; }
  Index codebook_size() const { return quantizer.all.entries; }

  /// From Mimi's `config.json`, or from the object that Moshi's has for it.
  static MimiConfig from(const ConfigFile& outer);
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/mimi/config.ipp>
#endif
