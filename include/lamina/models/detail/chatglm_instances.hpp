#pragma once

#include <lamina/models/chatglm.hpp>
#include <lamina/models/detail/causal_lm_instances.hpp>

// What lamina::compiled holds of ChatGlm, beside its CausalLm.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a keyword.
#define LAMINA_CHATGLM_INSTANCES(INSTANTIATE)     \
  INSTANTIATE class Generator<Cpu, ChatGlm<Cpu>>; \
  INSTANTIATE class Generator<Cpu, ChatGlm<Cpu, GPTQLinear<Cpu>>>;
// NOLINTEND(bugprone-macro-parentheses)

namespace lamina {

LAMINA_CHATGLM_INSTANCES(extern template)

}  // namespace lamina
