#pragma once

#include <lamina/layers/gptq_linear.hpp>
#include <lamina/layers/lora_linear.hpp>

namespace lamina {

/// Dense or quantised, with or without LoRA, by the keys of each module.
template <Backend B>
using AutoLinear = LoRALinear<B, GPTQLinear<B>>;

}  // namespace lamina
