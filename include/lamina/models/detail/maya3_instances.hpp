#pragma once

#include <lamina/models/detail/causal_lm_instances.hpp>
#include <lamina/models/maya3/model.hpp>

// What lamina::compiled holds of Maya3, beside its backbone.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is keywords.
#define LAMINA_MAYA3_INSTANCES(INSTANTIATE)       \
  INSTANTIATE class Maya3AudioInput<Cpu>;         \
  INSTANTIATE class Maya3SpeakerAnchor<Cpu>;      \
  INSTANTIATE class Maya3Depth<Cpu, Linear<Cpu>>; \
  INSTANTIATE class Maya3<Cpu>;
// NOLINTEND(bugprone-macro-parentheses)

namespace lamina {

LAMINA_MAYA3_INSTANCES(extern template)

}  // namespace lamina
