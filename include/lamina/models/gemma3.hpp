#pragma once

#include <lamina/models/gemma2.hpp>

namespace lamina {

/// From a `config.json` whose `model_type` is "gemma3_text", or "gemma3" for the text model beside a vision tower.
struct Gemma3Config : DecoderConfig {
  static Gemma3Config from(const ConfigFile& file) {
    const ConfigFile fields =
        text_fields(file, R"({"vocab_size": 262208, "max_position_embeddings": 131072, "rope_theta": 1e6})");
    const bool beside_vision = fields.choice("model_type", {"gemma3_text", "gemma3"}) == "gemma3";
    DecoderConfig config = Gemma2Config::read_gemma(fields, fields.size("sliding_window_pattern", 6));
    // In the older spelling, the theta and the scaling are those of the layers with no window.
    const ConfigFile local = fields.child("rope_parameters").child("sliding_attention");
    const double local_theta = local.positive("rope_theta", fields.positive("rope_local_base_freq", 1e4));
    for (BlockOptions& block : config.blocks) {
      block.attention.head_norm_eps = block.norm_eps;
      block.attention.score_cap = 0.0F;  // transformers applies none, whatever the config says.
      if (block.attention.window == 0) continue;
      if (local.empty()) block.attention.rope = {};
      block.attention.rope.theta = local_theta;
    }
    if (!beside_vision) return {config};
    config.logit_cap = 0.0F;  // Likewise.
    config.keys = {"language_model.model.embed_tokens",
                   "language_model.model.layers",
                   "language_model.model.norm",
                   "language_model.lm_head",
                   {"vision_tower", "multi_modal_projector"}};
    return {config};
  }
};

/// Gemma 2 with norms on its heads in place of the cap on their scores, and RoPE by the kind of layer.
template <Backend B, Projection<B> P = Linear<B>>
struct Gemma3 : GemmaLm<B, P> {
  using Config = Gemma3Config;
  using GemmaLm<B, P>::GemmaLm;
};

}  // namespace lamina
