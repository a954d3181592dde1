#pragma once

#include <cmath>
#include <string>
#include <variant>

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/latent_attention.hpp>
#include <lamina/layers/mixture_of_experts.hpp>
#include <lamina/layers/one_of.hpp>
#include <lamina/models/causal_lm.hpp>
#include <lamina/models/llama_like.hpp>

namespace lamina {

/// From a `config.json` whose `model_type` is "deepseek_v3".
struct DeepseekV3Config
    : BasicDecoderConfig<BasicBlockOptions<LatentAttentionOptions, std::variant<MlpOptions, MixtureOptions<>>>> {
  static DeepseekV3Config from(const ConfigFile& file) {
    const ConfigFile f = text_fields(file, R"({"max_position_embeddings": 4096, "head_dim": 64})");
    f.choice("model_type", {"deepseek_v3"});
    f.choice("scoring_func", {"sigmoid"});
    f.expect<Index>("moe_layer_freq", 1);
    DecoderConfig config = read_llama_like(f);
    // A last layer may predict further tokens.
    config.keys.harmless.push_back("model.layers." + std::to_string(config.blocks.size()));
    const AttentionOptions& usual = config.blocks[0].attention;
    LatentAttentionOptions attention{.width = config.width,
                                     .heads = usual.heads,
                                     .query_rank = f.is_null("q_lora_rank") ? 0 : f.size("q_lora_rank", 1536),
                                     .latent = f.size("kv_lora_rank", 512),
                                     .plain_dim = f.size("qk_nope_head_dim", 128),
                                     .rotary_dim = f.size("qk_rope_head_dim", 64),
                                     .value_dim = f.size("v_head_dim", 128),
                                     .bias = f.get<bool>("attention_bias", false),
                                     .rope = usual.rope};
    const auto is_on = [&](const char* field) { return !f.is_null(field) && f.get<bool>(field, true); };
    if (is_on("rope_interleave")) attention.rope.pairs = RopePairs::adjacent;
    const double weight = f.child(f.spelling({"rope_scaling", "rope_parameters"})).get<double>("mscale_all_dim", 0.0);
    const double gain = 0.1 * weight * std::log(std::fmax(usual.rope.scaling.factor, 1.0)) + 1.0;
    attention.score_scale = static_cast<float>(gain * gain / std::sqrt(attention.plain_dim + attention.rotary_dim));

    const Index experts = f.size("n_routed_experts", 256, op::Route::kMostExperts);
    const Index groups = f.size("n_group", 8, experts);
    if (experts % groups != 0) f.refuse("n_group", "expected a divisor of n_routed_experts");
    const auto scale = static_cast<float>(f.positive("routed_scaling_factor", 2.5));
    const op::Route rule{RouteScore::sigmoid, is_on("norm_topk_prob"), scale, groups, f.size("topk_group", 4, groups)};
    const Index chosen = f.size("num_experts_per_tok", 8, experts / groups * rule.kept_groups);
    const RouterOptions router{config.width, experts, chosen, rule, "e_score_correction_bias"};
    const MlpOptions expert{config.width, f.size("moe_intermediate_size", 2048), config.blocks[0].mlp.activation};
    const MixtureOptions<> mixture{router, expert, expert.inner * f.size("n_shared_experts", 1)};
    return {config.with_blocks([&](const BlockOptions& block, Index layer) {
      using Feed = std::variant<MlpOptions, MixtureOptions<>>;
      return block.with(attention, layer < f.get<Index>("first_k_dense_replace", 3) ? Feed(block.mlp) : Feed(mixture));
    })};
  }
};

/// Latent attention, and after a few dense layers a mixture of experts with a shared one.
template <Backend B, Projection<B> P = Linear<B>>
struct DeepseekV3
    : CausalLm<B, P, ResidualBlock<B, LatentAttention<B, P>, OneOf<B, GatedMlp<B, P>, MixtureOfExperts<B, P>>>> {
  using Config = DeepseekV3Config;
  using DeepseekV3::CausalLm::CausalLm;
};

}  // namespace lamina
