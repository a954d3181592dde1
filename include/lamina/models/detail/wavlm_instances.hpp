#pragma once

#include <lamina/models/detail/causal_lm_instances.hpp>
#include <lamina/models/wavlm.hpp>

// What lamina::compiled holds of WavLM.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is keywords.
#define LAMINA_WAVLM_INSTANCES(INSTANTIATE) \
  INSTANTIATE class WavLm<Cpu>;             \
  INSTANTIATE class Ctc<Cpu, WavLm<Cpu>>;
// NOLINTEND(bugprone-macro-parentheses)

namespace lamina {

LAMINA_WAVLM_INSTANCES(extern template)

}  // namespace lamina
