#pragma once

#include <algorithm>
#include <variant>
#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/mixture_of_experts.hpp>
#include <lamina/layers/one_of.hpp>
#include <lamina/models/causal_lm.hpp>
#include <lamina/models/llama_like.hpp>

namespace lamina {

/// From a `config.json` whose `model_type` is "qwen3_moe".
struct Qwen3MoeConfig
    : BasicDecoderConfig<BasicBlockOptions<AttentionOptions, std::variant<MlpOptions, MixtureOptions<>>>> {
  static Qwen3MoeConfig from(const ConfigFile& file) {
    const ConfigFile fields = text_fields(file, R"({"num_key_value_heads": 4, "max_position_embeddings": 32768})");
    fields.choice("model_type", {"qwen3_moe"});
    LlamaLikeOptions windows{.layer_types = false};
    if (fields.get<bool>("use_sliding_window", false)) windows.slides = [](Index) { return true; };
    const DecoderConfig config = read_llama_like(fields, windows);
    const Index experts =
        fields.size(fields.spelling({"num_experts", "num_local_experts"}), 128, op::Route::kMostExperts);
    const RouterOptions router{config.width,
                               experts,
                               fields.size("num_experts_per_tok", 8, experts),
                               {.normalize = fields.get<bool>("norm_topk_prob", false)}};
    const std::vector<Index> dense_layers = fields.list<Index>("mlp_only_layers");
    return {config.with_blocks([&](BlockOptions block, Index layer) {
      block.attention.input_bias = block.attention.output_bias = fields.get<bool>("attention_bias", false);
      block.attention.head_norm_eps = block.norm_eps;
      std::variant<MlpOptions, MixtureOptions<>> mlp = block.mlp;
      if (std::ranges::count(dense_layers, layer) == 0 && (layer + 1) % fields.size("decoder_sparse_step", 1) == 0) {
        mlp = MixtureOptions<>{router, {config.width, fields.size("moe_intermediate_size", 768), block.mlp.activation}};
      }
      return block.with(block.attention, mlp);
    })};
  }
};

/// Qwen3 with a mixture of experts in most of its layers.
template <Backend B, Projection<B> P = Linear<B>>
struct Qwen3Moe : CausalLm<B, P, ResidualBlock<B, Attention<B, P>, OneOf<B, GatedMlp<B, P>, MixtureOfExperts<B, P>>>> {
  using Config = Qwen3MoeConfig;
  using Qwen3Moe::CausalLm::CausalLm;
};

}  // namespace lamina
