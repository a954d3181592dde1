#pragma once

#include <cstdint>

#include <lamina/generate/sampler.hpp>

namespace lamina::maya3 {

/// How speech is sampled. The defaults are those of the authors' engine. A temperature of 0 is greedy, and a top-k of
/// 0 keeps all.
struct SpeechOptions {
  float temperature = 0.9F;  ///< This and the next three are for level 0.
  Index top_k = 64;
  float top_p = 1.0F;
  float repetition_penalty = 0.8F;  ///< Subtracted, after the temperature, from the codes of the last 12 frames.
  float depth_temperature = 0.7F;   ///< This and the next are for the other levels.
  Index depth_top_k = 64;
  Index codebooks = 0;  ///< 0 for all. The release was also trained on its first 8, 16 and 24.
  std::uint64_t seed = 0;

  /// Throws an InputError for a value out of range.
  void check() const;
};

/// Why a piece ended.
enum class Ending {
  end_of_audio,  ///< The model ended the piece.
  length_limit,
  loop,  ///< The codes kept repeating.
  cancelled,
};

/// How a piece went.
struct Spoken {
  Index frames = 0;
  Ending ending = Ending::end_of_audio;
};

/// The sizes and the sampling of a FrameStream.
struct FrameOptions {
  Index capacity = 2048;     ///< The most positions: the reference clip, a prompt and its frames.
  Index codebooks = 0;       ///< The levels of a frame; 0 for all.
  SamplingOptions sampling;  ///< For the levels above 0.
};

}  // namespace lamina::maya3

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/maya3/options.ipp>
#endif
