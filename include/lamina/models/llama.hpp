#pragma once

#include <lamina/checkpoint/load.hpp>
#include <lamina/models/causal_lm.hpp>
#include <lamina/models/rope_config.hpp>

namespace lamina {

struct LlamaConfig;

/// Llama, and Mistral and Qwen2, which differ from it only in windows and biases. Its parts, by their keys:
///
///     model.embed_tokens                  Embedding
///     model.layers.N                      Block
///       .input_layernorm                    RMSNorm
///       .self_attn.{q,k,v,o}_proj           Attention over P, with RoPE
///       .post_attention_layernorm           RMSNorm
///       .mlp.{gate,up,down}_proj            GatedMlp over P, with SiLU
///     model.norm                          RMSNorm
///     lm_head                             P, or the embedding if they are tied
template <Backend B, Projection<B> P = Linear<B>, StackBlock<B> Block = DecoderBlock<B, P>,
          Normalization<B> Norm = RMSNorm<B>>
struct Llama : CausalLm<B, P, Block, Norm> {
  using Config = LlamaConfig;
  using CausalLm<B, P, Block, Norm>::CausalLm;
};

/// From a `config.json` whose `model_type` is "llama", "mistral", "ministral" or "qwen2".
struct LlamaConfig : DecoderConfig {
  /// Refuses a field that would change the result in a way that lamina does not implement.
  static LlamaConfig from(const ConfigFile& file);
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/llama.ipp>
#endif
