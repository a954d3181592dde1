#pragma once

#include <lamina/models/detail/causal_lm_instances.hpp>
#include <lamina/models/llama.hpp>

// What lamina::compiled holds of Llama, beside its CausalLm.
#define LAMINA_LLAMA_INSTANCES(INSTANTIATE) INSTANTIATE class Generator<Cpu, Llama<Cpu>>;

namespace lamina {

LAMINA_LLAMA_INSTANCES(extern template)

}  // namespace lamina
