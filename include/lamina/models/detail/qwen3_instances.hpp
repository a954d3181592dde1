#pragma once

#include <lamina/models/detail/causal_lm_instances.hpp>
#include <lamina/models/qwen3.hpp>

// What lamina::compiled holds of Qwen3, beside its CausalLm.
#define LAMINA_QWEN3_INSTANCES(INSTANTIATE) INSTANTIATE class Generator<Cpu, Qwen3<Cpu>>;

namespace lamina {

LAMINA_QWEN3_INSTANCES(extern template)

}  // namespace lamina
