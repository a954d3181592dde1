#pragma once

#include <cmath>

#include <lamina/checkpoint/load.hpp>
#include <lamina/models/causal_lm.hpp>
#include <lamina/models/llama_like.hpp>

namespace lamina {

/// From a `config.json` whose `model_type` is "gemma2".
struct Gemma2Config : DecoderConfig {
  static Gemma2Config from(const ConfigFile& file) {
    const ConfigFile fields = text_fields(file, R"({"max_position_embeddings": 8192, "attn_logit_softcapping": 50,
        "final_logit_softcapping": 30})");
    fields.choice("model_type", {"gemma2"});
    return {read_gemma(fields, 2)};
  }

  /// What Gemma 3 shares. Where no `layer_types` says otherwise, every `period`-th layer has no window.
  static DecoderConfig read_gemma(const ConfigFile& file, Index period) {
    const ConfigFile fields = text_fields(file, R"({"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
        "hidden_activation": "gelu_pytorch_tanh", "tie_word_embeddings": true})");
    fields.expect_unset("use_bidirectional_attention");
    const auto cap = [&](const char* field) {
      return fields.is_null(field) || !fields.has(field) ? 0.0F : static_cast<float>(fields.positive(field));
    };
    const auto slides = [period](Index layer) { return (layer + 1) % period != 0; };
    DecoderConfig config = read_llama_like(fields, {.slides = slides, .activation_field = "hidden_activation"});
    config.embedding_scale = std::sqrt(static_cast<float>(config.width));
    config.logit_cap = cap("final_logit_softcapping");
    for (BlockOptions& block : config.blocks) {
      block.attention.input_bias = block.attention.output_bias = fields.get<bool>("attention_bias", false);
      block.attention.score_scale = static_cast<float>(1 / std::sqrt(fields.positive("query_pre_attn_scalar", 256)));
      block.attention.score_cap = cap("attn_logit_softcapping");
      block.keys = {.mlp_norm = "pre_feedforward_layernorm",
                    .attention_output_norm = "post_attention_layernorm",
                    .mlp_output_norm = "post_feedforward_layernorm"};
    }
    return config;
  }
};

/// Gemma's layers: every norm multiplies by 1 + weight.
template <Backend B, Projection<B> P = Linear<B>, class Norm = OffsetRMSNorm<B>>
using GemmaLm = CausalLm<B, P, ResidualBlock<B, Attention<B, P, Rope<B>, Norm>, GatedMlp<B, P>, Norm>, Norm>;

/// Llama with a norm before and after each branch, windows, a scaled embedding, and soft caps on scores and logits.
template <Backend B, Projection<B> P = Linear<B>>
struct Gemma2 : GemmaLm<B, P> {
  using Config = Gemma2Config;
  using GemmaLm<B, P>::GemmaLm;
};

}  // namespace lamina
