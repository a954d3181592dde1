#pragma once

// Every layer at the shapes of the published models. Names are backend/layer/model and part/format/rows.
#include <array>
#include <cstdio>
#include <string>

#include <lamina/bench/layer.hpp>
#include <lamina/layers/auto_linear.hpp>
#include <lamina/layers/batch_norm.hpp>
#include <lamina/layers/conv_transpose1d.hpp>
#include <lamina/layers/cross_attention.hpp>
#include <lamina/layers/embedding.hpp>
#include <lamina/layers/gated_bias_attention.hpp>
#include <lamina/layers/latent_attention.hpp>
#include <lamina/layers/layer_norm.hpp>
#include <lamina/layers/learned_positions.hpp>
#include <lamina/layers/mixture_of_experts.hpp>
#include <lamina/layers/pooling.hpp>
#include <lamina/layers/rvq.hpp>
#include <lamina/layers/seanet.hpp>
#include <lamina/layers/stack.hpp>
#include <lamina/layers/step_linear.hpp>

namespace lamina::benchmarks {

using bench::LayerCase;

struct Format {
  const char* name;
  RandomFormat stored;
  WeightFormat loaded = WeightFormat::stored;
};

inline const Format kF32{"f32", {.dtype = DType::f32}};
inline const Format kF16{"f16", {.dtype = DType::f16}};
inline const Format kBf16{"bf16", {}};
inline const Format kInt8{"int8", {}, WeightFormat::int8};
inline const Format kInt4{"int4", {}, WeightFormat::int4};
inline const Format kLora{"bf16+lora8", {.lora = LoraConfig{}}};

inline Format gptq(const char* name, int bits, bool act_order = false) {
  return {name, {.dtype = DType::f16, .gptq = GptqConfig{.bits = bits, .act_order = act_order}}};
}

/// The rows as one sequence, pooled.
template <Backend B, Pooling Kind>
struct Pooled {
  Pooled(const Scope<B>& /*at*/, Index /*width*/) {}
  Tensor<B> operator()(Context<B>& ctx, View<B> x) const { return pool_rows(ctx, x, std::array{x.rows()}, Kind); }
};

template <Backend B>
struct Capped {
  Capped(const Scope<B>& /*at*/, Index /*width*/) {}
  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    Tensor<B> y = ctx.tensor(x.rows(), x.cols());
    ctx(op::SoftCap{30.0F}, y, x);
    return y;
  }
};

/// Gives the weights of the chosen experts.
template <Backend B>
struct Routed {
  Routed(const Scope<B>& at, const RouterOptions& options) : router(at, options) {}
  Tensor<B> operator()(Context<B>& ctx, View<B> x) const { return router(ctx, x).weights; }

  TopKRouter<B> router;
};

/// LearnedPositions, called as a block is.
template <Backend B>
struct Positioned {
  Positioned(const Scope<B>& at, const EmbeddingOptions& options) : positions(at, options) {}
  CacheShape cache_shape() const { return {1, 1}; }
  void operator()(Context<B>& ctx, MutableView<B> x, const CacheView<B>& cache) const {
    positions(ctx, x, cache.segments);
  }

  LearnedPositions<B> positions;
};

template <Backend B>
class Suite {
 public:
  explicit Suite(std::string backend) : backend_(std::move(backend)) {}

  void projections() const {
    const auto dense = {kF32, kF16, kBf16, kInt8, kInt4};
    add<Linear<B>>("Linear/speechllm.up", LinearOptions{2048, 5632}, {}, dense);
    add<Linear<B>>("Linear/moshi.fc1", LinearOptions{4096, 22528}, {}, {kBf16, kInt4});
    add<Linear<B>>("Linear/maya3.down", LinearOptions{6144, 2048}, {}, {kBf16, kInt8, kInt4});
    add<GPTQLinear<B>>(
        "GPTQLinear/glm.dense_4h_to_h", LinearOptions{13696, 4096}, {},
        {gptq("2bit", 2), gptq("3bit", 3), gptq("4bit", 4), gptq("4bit-act-order", 4, true), gptq("8bit", 8)});
    add<LoRALinear<B>>("LoRALinear/speechllm.up", LinearOptions{2048, 5632}, {}, {kLora});
    add<StepLinear<B>>("StepLinear/moshi.depth.fc1", LinearOptions{1024, 5632}, {}, {kBf16, kInt4});
    add<GatedMlp<B>>("GatedMlp/maya3", MlpOptions{2048, 6144}, {}, {kBf16, kInt8, kInt4});
    add<Mlp<B>>("Mlp/wavlm", MlpOptions{1024, 4096, Activation::gelu, true}, {}, {kF32, kInt8});
  }

  void experts() const {
    const RouterOptions qwen{2048, 128, 8, {.normalize = true}};
    add<Routed<B>>("TopKRouter/qwen3-moe", qwen, {}, {kBf16});
    add<Routed<B>>("TopKRouter/deepseek-v3",
                   RouterOptions{7168, 256, 8, {RouteScore::sigmoid, true, 2.5F, 8, 4}, "bias"}, {}, {kBf16});
    add<MixtureOfExperts<B>>("MixtureOfExperts/qwen3-moe", MixtureOptions<>{qwen, {2048, 768}},
                             {.weights_used = 8.0 / 128}, {kBf16, kInt4});
  }

  void small_layers() const {
    add<BatchNorm<B>>("BatchNorm/ecapa", NormOptions{1024});
    add<Pooled<B, Pooling::mean>>("pool_rows/ecapa.mean", Index{3072});
    add<Pooled<B, Pooling::max>>("pool_rows/ecapa.max", Index{3072});
    add<Capped<B>>("SoftCap/gemma2.logits", Index{256000});
    add<Positioned<B>>("LearnedPositions/gpt2", EmbeddingOptions{4096, 768}, {.weights_used = 0, .past = 1});
    add<RMSNorm<B>>("RMSNorm/glm", NormOptions{4096});
    add<LayerNorm<B>>("LayerNorm/wavlm", NormOptions{1024});
    add<InstanceNorm<B>>("InstanceNorm/wav2vec2", NormOptions{512});
    add<LayerScale<B>>("LayerScale/mimi", Index{512});
    add<Embedding<B>>("Embedding/moshi", EmbeddingOptions{32001, 4096}, {.weights_used = 0}, {kBf16});
  }

  void attention() const {
    const AttentionOptions qwen{.width = 2048, .heads = 16, .kv_heads = 8, .head_norm_eps = 1e-6F};
    const AttentionOptions glm{
        .width = 4096, .heads = 32, .kv_heads = 2, .rope = {5e6, RopePairs::adjacent, 64}, .keys = {.key = ""}};
    add<Attention<B>>("Attention/maya3.after_1024", qwen, {}, {kBf16, kInt4});
    add<Attention<B, GPTQLinear<B>>>("Attention/glm.after_4096", glm, {.past = 4096}, {gptq("4bit", 4)});
    add<Attention<B>>("Attention/gemma2.capped",
                      AttentionOptions{.width = 2304, .heads = 8, .kv_heads = 4, .head_dim = 256, .score_cap = 50}, {},
                      {kInt4});
    add<Attention<B>>(
        "Attention/alibi_and_sinks",
        AttentionOptions{.width = 2048, .heads = 16, .keys = {.sinks = "sinks"}, .slopes = alibi_slopes(16)}, {},
        {kInt4});
    add<LatentAttention<B>>("LatentAttention/moonlight", LatentAttentionOptions{2048, 16, 0, 512, 128, 64, 128}, {},
                            {kInt4});
    const AttentionOptions moshi{.width = 4096, .heads = 32, .window = 3000};
    add<Attention<B>>("Attention/moshi.after_3008", moshi, {.past = 3008}, {kInt4});
    if constexpr (detail::KeepsInt8Caches<B>) {
      add<Attention<B>>("Attention/moshi.int8_cache", moshi, {.context = {.cache = CacheFormat::int8}, .past = 3008},
                        {kInt4});
    }
    add<DecoderBlock<B>>("ResidualBlock/maya3.after_256", BlockOptions{qwen, {2048, 6144}}, {.past = 256},
                         {kBf16, kInt8, kInt4});
    const AttentionOptions smol{.width = 576, .heads = 9, .kv_heads = 3};
    add<Stack<B>>("Stack/smollm2.after_256", std::vector(30, BlockOptions{smol, {576, 1536}}), {.past = 256}, {kInt4});
    const AttentionOptions wavlm{.width = 1024, .heads = 16, .causal = false};
    add<GatedBiasAttention<B>>("GatedBiasAttention/wavlm.after_256", wavlm, {.past = 256});
    add<CrossAttention<B>>("CrossAttention/maya3", CrossAttentionOptions{1024, 16}, {.weights_used = 0.5, .past = 1},
                           {kBf16});
  }

  void audio() const {
    constexpr ConvPadding causal = ConvPadding::causal;
    add<Conv1d<B>>("Conv1d/mimi.512_to_1024", Conv1dOptions{512, 1024, 16, 8, 1, 1, causal}, {.inputs_per_row = 8},
                   {kF32, kBf16, kInt8});
    add<Conv1d<B>>("Conv1d/wavlm.features", Conv1dOptions{512, 512, 3, 2, 1, 1, causal}, {.inputs_per_row = 2});
    add<Conv1d<B>>("Conv1d/wavlm.positions", Conv1dOptions{1024, 1024, 128, 1, 1, 16, ConvPadding::symmetric});
    add<ConvTranspose1d<B>>("ConvTranspose1d/mimi.1024_to_512", ConvTranspose1dOptions{1024, 512, 16, 8, 1, causal}, {},
                            {kF32, kBf16, kInt8});
    add<ConvTranspose1d<B>>("ConvTranspose1d/mimi.upsample", ConvTranspose1dOptions{512, 512, 4, 2, 512, causal});
    add<SeanetBlock<B>>("SeanetBlock/mimi.256", SeanetBlockOptions{256, 128});
    add<SeanetBlock<B>>("SeanetBlock/mimi.256.streamed", SeanetBlockOptions{256, 128}, {}, {kF32},
                        bench::StreamedCall());
    add<SplitRvq<B>>("SplitRvq/mimi.8_codebooks", SplitRvqOptions{{512, 8, 2048, 256}});
  }

 private:
  template <class Layer, class Prepare = bench::PlainCall>
  void add(const std::string& name, const auto& options, LayerCase setup = {},
           std::initializer_list<Format> formats = {kF32}, Prepare prepare = {}) const {
    for (const Format& format : formats) {
      setup.format = format.stored;
      setup.weights = format.loaded;
      bench::add_layer<B, Layer>(detail::concat(backend_, '/', name, '/', format.name), options, setup, prepare);
    }
  }

  std::string backend_;
};

template <Backend B>
int run(const char* backend, int argc, char** argv) noexcept try {
  const Suite<B> suite(backend);
  suite.projections();
  suite.experts();
  suite.small_layers();
  suite.attention();
  suite.audio();
  return bench::run_all(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

}  // namespace lamina::benchmarks
