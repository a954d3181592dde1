#pragma once

#include <lamina/models/detail/causal_lm_instances.hpp>
#include <lamina/models/mimi.hpp>

// What lamina::compiled holds of Mimi.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is keywords.
#define LAMINA_MIMI_INSTANCES(INSTANTIATE) \
  INSTANTIATE class Seanet<Cpu>;           \
  INSTANTIATE class SplitRvq<Cpu>;         \
  INSTANTIATE class Mimi<Cpu>;
// NOLINTEND(bugprone-macro-parentheses)

namespace lamina {

LAMINA_MIMI_INSTANCES(extern template)

}  // namespace lamina
