#pragma once

#include <lamina/checkpoint/load.hpp>
#include <lamina/models/causal_lm.hpp>
#include <lamina/models/llama_like.hpp>

namespace lamina {

/// From a `config.json` whose `model_type` is "phi3".
struct Phi3Config : DecoderConfig {
  static Phi3Config from(const ConfigFile& file) {
    const ConfigFile fields = text_fields(file, R"({"rms_norm_eps": 1e-5, "sliding_window": null,
        "max_position_embeddings": 4096, "original_max_position_embeddings": 4096})");
    fields.choice("model_type", {"phi3"});
    // Early checkpoints called LongRoPE "yarn", which must not pass for YaRN.
    const ConfigFile rope = fields.child(fields.spelling({"rope_scaling", "rope_parameters"}));
    rope.choice(rope.spelling({"rope_type", "type"}), {"default", "longrope"});
    DecoderConfig config =
        read_llama_like(fields, {.slides = [](Index) { return true; }, .partial_rotary = true, .layer_types = false});
    for (BlockOptions& block : config.blocks) {
      block.attention.keys = {.query = "qkv_proj", .key = ""};
      block.mlp.keys = {.gate = "", .up = "gate_up_proj"};
    }
    return {config};
  }
};

/// Phi-3 and Phi-4: Llama with one matrix for the queries, keys and values, and one for gate and up.
template <Backend B, Projection<B> P = Linear<B>>
struct Phi3 : CausalLm<B, P> {
  using Config = Phi3Config;
  using CausalLm<B, P>::CausalLm;
};

}  // namespace lamina
