#pragma once

#include <lamina/models/llama.hpp>

namespace lamina {

struct Qwen3Config : DecoderConfig {
  static Qwen3Config from(const ConfigFile& file) { return {detail::read_llama_like(file, {"qwen3"})}; }
};

/// Llama with an RMSNorm on each head's query and key.
template <Backend B, Projection<B> P = Linear<B>, StackBlock<B> Block = DecoderBlock<B, P>>
struct Qwen3 : CausalLm<B, P, Block> {
  using Config = Qwen3Config;
  using CausalLm<B, P, Block>::CausalLm;
};

}  // namespace lamina
