#pragma once

#include <lamina/models/detail/causal_lm_instances.hpp>
#include <lamina/models/wavlm.hpp>

// What lamina::compiled holds of WavLM.
#define LAMINA_WAVLM_INSTANCES(INSTANTIATE) \
  INSTANTIATE class WavLm<Cpu>;             \
  INSTANTIATE class Ctc<Cpu, WavLm<Cpu>>;

namespace lamina {

LAMINA_WAVLM_INSTANCES(extern template)

}  // namespace lamina
