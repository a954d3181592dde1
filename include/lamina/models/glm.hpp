#pragma once

#include <lamina/checkpoint/load.hpp>
#include <lamina/models/causal_lm.hpp>
#include <lamina/models/llama_like.hpp>

namespace lamina {

/// From a `config.json` whose `model_type` is "glm" or "glm4".
struct GlmConfig : DecoderConfig {
  static GlmConfig from(const ConfigFile& file) {
    const ConfigFile fields = text_fields(file, R"({"num_key_value_heads": 2, "head_dim": 128,
        "rms_norm_eps": 1.5625e-07, "max_position_embeddings": 131072, "partial_rotary_factor": 0.5})");
    const bool norms_outputs = fields.choice("model_type", {"glm", "glm4"}) == "glm4";
    DecoderConfig config = read_llama_like(fields, {.partial_rotary = true});
    for (BlockOptions& block : config.blocks) {
      block.attention.input_bias = fields.get<bool>("attention_bias", true);
      block.attention.rope.pairs = RopePairs::adjacent;
      block.mlp.keys = {.gate = "", .up = "gate_up_proj"};
      if (!norms_outputs) continue;
      block.keys.attention_output_norm = "post_self_attn_layernorm";
      block.keys.mlp_output_norm = "post_mlp_layernorm";
    }
    return {config};
  }
};

/// GLM-4 in transformers' own layout: Llama with RoPE on adjacent pairs of half of each head, and one matrix for gate
/// and up. "glm4" also norms the output of each branch.
template <Backend B, Projection<B> P = Linear<B>>
struct Glm : CausalLm<B, P> {
  using Config = GlmConfig;
  using CausalLm<B, P>::CausalLm;
};

}  // namespace lamina
