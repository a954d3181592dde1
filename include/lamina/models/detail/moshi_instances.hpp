#pragma once

#include <lamina/models/detail/causal_lm_instances.hpp>
#include <lamina/models/moshi/model.hpp>

// What lamina::compiled holds of Moshi, beside its Mimi and its decoder blocks.
#define LAMINA_MOSHI_INSTANCES(INSTANTIATE) \
  INSTANTIATE class MoshiTemporal<Cpu>;     \
  INSTANTIATE class MoshiDepth<Cpu>;        \
  INSTANTIATE class Moshi<Cpu>;

namespace lamina {

LAMINA_MOSHI_INSTANCES(extern template)

}  // namespace lamina
