#pragma once

#include <lamina/models/detail/causal_lm_instances.hpp>
#include <lamina/models/moshi/model.hpp>

// What lamina::compiled holds of Moshi, beside its Mimi and its decoder blocks.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is keywords.
#define LAMINA_MOSHI_INSTANCES(INSTANTIATE) \
  INSTANTIATE class MoshiTemporal<Cpu>;     \
  INSTANTIATE class MoshiDepth<Cpu>;        \
  INSTANTIATE class Moshi<Cpu>;
// NOLINTEND(bugprone-macro-parentheses)

namespace lamina {

LAMINA_MOSHI_INSTANCES(extern template)

}  // namespace lamina
