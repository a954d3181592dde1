#pragma once

#include <vector>

#include <lamina/models/mimi/config.hpp>

namespace lamina {

/// The sizes of Moshi and its codec. The published value stands in for each absent field.
struct MoshiConfig {
  Index vocab_size = 0;
  Index audio_vocab_size = 0;
  Index codebooks = 0;  ///< Of each speaker.
  std::vector<BlockOptions> temporal;
  std::vector<BlockOptions> depth;
  MimiConfig codec;

  Index width() const { return temporal.at(0).attention.width; }
  Index depth_width() const { return depth.at(0).attention.width; }

  static MoshiConfig from(const ConfigFile& outer);
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/moshi/config.ipp>
#endif
