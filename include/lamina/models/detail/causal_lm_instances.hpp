#pragma once

#include <lamina/backends/cpu.hpp>
#include <lamina/generate/generator.hpp>
#include <lamina/layers/auto_linear.hpp>
#include <lamina/models/causal_lm.hpp>

// What lamina::compiled holds of the stock layers and of CausalLm. This header passes `extern template`, and the
// library `template`. Only classes are listed, as g++ and clang mangle constrained function templates differently.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and types.
#define LAMINA_PROJECTION_INSTANCES(INSTANTIATE, P)                          \
  INSTANTIATE class Attention<Cpu, P>;                                       \
  INSTANTIATE class GatedMlp<Cpu, P>;                                        \
  INSTANTIATE class ResidualBlock<Cpu, Attention<Cpu, P>, GatedMlp<Cpu, P>>; \
  INSTANTIATE class Stack<Cpu, DecoderBlock<Cpu, P>>;                        \
  INSTANTIATE class Decoder<Cpu, DecoderBlock<Cpu, P>>;                      \
  INSTANTIATE class CausalLm<Cpu, P>;

#define LAMINA_CAUSAL_LM_INSTANCES(INSTANTIATE)             \
  INSTANTIATE class Scope<Cpu>;                             \
  INSTANTIATE class State<Cpu>;                             \
  INSTANTIATE class Batch<Cpu>;                             \
  INSTANTIATE class Sampler<Cpu>;                           \
  INSTANTIATE class detail::DecodeLoop<Cpu>;                \
  INSTANTIATE class detail::LoneDecoder<Cpu>;               \
  INSTANTIATE class Embedding<Cpu>;                         \
  INSTANTIATE class RMSNorm<Cpu>;                           \
  INSTANTIATE class Rope<Cpu>;                              \
  INSTANTIATE class Linear<Cpu>;                            \
  INSTANTIATE class GPTQLinear<Cpu>;                        \
  INSTANTIATE class LoRALinear<Cpu, GPTQLinear<Cpu>>;       \
  LAMINA_PROJECTION_INSTANCES(INSTANTIATE, Linear<Cpu>)     \
  LAMINA_PROJECTION_INSTANCES(INSTANTIATE, GPTQLinear<Cpu>) \
  LAMINA_PROJECTION_INSTANCES(INSTANTIATE, AutoLinear<Cpu>)
// NOLINTEND(bugprone-macro-parentheses)

namespace lamina {

LAMINA_CAUSAL_LM_INSTANCES(extern template)

}  // namespace lamina
