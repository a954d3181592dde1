#pragma once

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/gptq_linear.hpp>
#include <lamina/models/causal_lm.hpp>

namespace lamina {

struct ChatGlmConfig;

/// GLM-4 in the ChatGLM key layout. Its parts, by their keys under `transformer`:
///
///     embedding.word_embeddings                   Embedding
///     encoder.layers.N                            Block
///       .input_layernorm                            RMSNorm
///       .self_attention.{query_key_value,dense}     Attention over P, with RoPE on half of each head
///       .post_attention_layernorm                   RMSNorm
///       .mlp.{dense_h_to_4h,dense_4h_to_h}          GatedMlp over P, whose gate and up are one matrix
///     encoder.final_layernorm                     RMSNorm
///     output_layer                                P
template <Backend B, Projection<B> P = Linear<B>, StackBlock<B> Block = DecoderBlock<B, P>,
          Normalization<B> Norm = RMSNorm<B>>
struct ChatGlm : CausalLm<B, P, Block, Norm> {
  using Config = ChatGlmConfig;
  using CausalLm<B, P, Block, Norm>::CausalLm;
};

/// From a `config.json` whose `model_type` is "chatglm".
struct ChatGlmConfig : DecoderConfig {
  /// Refuses a field that would change the result in a way that lamina does not implement.
  static ChatGlmConfig from(const ConfigFile& file);
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/chatglm.ipp>
#endif
