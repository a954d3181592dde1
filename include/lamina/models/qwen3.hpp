#pragma once

#include <lamina/models/llama.hpp>

namespace lamina {

struct Qwen3Config;

/// Llama with an RMSNorm on each head's query and key. Its parts, by their keys:
///
///     model.embed_tokens                  Embedding
///     model.layers.N                      Block
///       .input_layernorm                    RMSNorm
///       .self_attn.{q,k,v,o}_proj           Attention over P, with RoPE
///       .self_attn.{q,k}_norm               RMSNorm on each head, before RoPE
///       .post_attention_layernorm           RMSNorm
///       .mlp.{gate,up,down}_proj            GatedMlp over P, with SiLU
///     model.norm                          RMSNorm
///     lm_head                             P, or the embedding if they are tied
template <Backend B, Projection<B> P = Linear<B>, StackBlock<B> Block = DecoderBlock<B, P>,
          Normalization<B> Norm = RMSNorm<B>>
struct Qwen3 : CausalLm<B, P, Block, Norm> {
  using Config = Qwen3Config;
  using CausalLm<B, P, Block, Norm>::CausalLm;
};

/// From a `config.json` whose `model_type` is "qwen3".
struct Qwen3Config : DecoderConfig {
  /// Refuses a field that would change the result in a way that lamina does not implement.
  static Qwen3Config from(const ConfigFile& file);
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/qwen3.ipp>
#endif
