#pragma once

#include <lamina/models/detail/causal_lm_instances.hpp>
#include <lamina/models/wav2vec2.hpp>

// What lamina::compiled holds of wav2vec 2.0.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is keywords.
#define LAMINA_WAV2VEC2_INSTANCES(INSTANTIATE) \
  INSTANTIATE class Wav2Vec2<Cpu>;             \
  INSTANTIATE class Ctc<Cpu, Wav2Vec2<Cpu>>;
// NOLINTEND(bugprone-macro-parentheses)

namespace lamina {

LAMINA_WAV2VEC2_INSTANCES(extern template)

}  // namespace lamina
