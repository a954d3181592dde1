#pragma once

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/mixture_of_experts.hpp>
#include <lamina/models/causal_lm.hpp>
#include <lamina/models/llama_like.hpp>

namespace lamina {

/// From a `config.json` whose `model_type` is "mixtral".
struct MixtralConfig : BasicDecoderConfig<BasicBlockOptions<AttentionOptions, MixtureOptions<>>> {
  static MixtralConfig from(const ConfigFile& file) {
    const ConfigFile fields = text_fields(file, R"({"num_key_value_heads": 8, "rms_norm_eps": 1e-5, "rope_theta": 1e6,
        "max_position_embeddings": 131072, "sliding_window": null})");
    fields.choice("model_type", {"mixtral"});
    DecoderConfig config = read_llama_like(fields, {.slides = [](Index) { return true; }, .layer_types = false});
    const Index experts =
        fields.size(fields.spelling({"num_local_experts", "num_experts"}), 8, op::Route::kMostExperts);
    const RouterOptions router{
        config.width, experts, fields.size("num_experts_per_tok", 2, experts), {.normalize = true}};
    return {config.with_blocks([&](BlockOptions block, Index /*layer*/) {
      block.keys.mlp = "block_sparse_moe";
      block.mlp.keys = {.gate = "w1", .up = "w3", .down = "w2"};
      return block.with(block.attention, MixtureOptions<>{router, block.mlp});
    })};
  }
};

/// Mistral with a mixture of experts for each feed-forward.
template <Backend B, Projection<B> P = Linear<B>>
struct Mixtral : CausalLm<B, P, ResidualBlock<B, Attention<B, P>, MixtureOfExperts<B, P>>> {
  using Config = MixtralConfig;
  using Mixtral::CausalLm::CausalLm;
};

}  // namespace lamina
