#pragma once

// Every layer at the shapes of the published models. Names are backend/layer/model and part/format/rows.
#include <cstdio>
#include <memory>
#include <string>

#include <lamina/bench/layer.hpp>
#include <lamina/layers/auto_linear.hpp>
#include <lamina/layers/conv_transpose1d.hpp>
#include <lamina/layers/cross_attention.hpp>
#include <lamina/layers/embedding.hpp>
#include <lamina/layers/gated_bias_attention.hpp>
#include <lamina/layers/layer_norm.hpp>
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

/// Steps that are never advanced, after `past` positions of random keys and values.
template <Backend B>
std::shared_ptr<State<B>> filled_state(Context<B>& ctx, const CacheShape& shape, Index past, Index rows) {
  auto state =
      std::make_shared<State<B>>(ctx, std::vector{shape}, StateOptions{past + rows, std::max<Index>(rows, 64)});
  const Index width = shape.heads * shape.head_dim;
  const Tensor<B> values = ctx.upload(bench::random_values(64 * width), width);
  while (state->position() < past) {
    Batch<B> batch(ctx, *state, 64);
    ctx(op::CacheWrite{}, batch.layer(0), values, values);
    batch.advance();
  }
  return state;
}

template <Backend B>
class Suite {
 public:
  explicit Suite(std::string backend) : backend_(std::move(backend)) {}

  void projections() const {
    const auto dense = {kF32, kF16, kBf16, kInt8, kInt4};
    add<Linear<B>>("Linear/speechllm.up", LinearOptions{2048, 5632}, {2048}, dense);
    add<Linear<B>>("Linear/moshi.fc1", LinearOptions{4096, 22528}, {4096}, {kBf16, kInt4});
    add<Linear<B>>("Linear/maya3.down", LinearOptions{6144, 2048}, {6144}, {kBf16, kInt8, kInt4});
    add<GPTQLinear<B>>(
        "GPTQLinear/glm.dense_4h_to_h", LinearOptions{13696, 4096}, {13696},
        {gptq("2bit", 2), gptq("3bit", 3), gptq("4bit", 4), gptq("4bit-act-order", 4, true), gptq("8bit", 8)});
    add<LoRALinear<B>>("LoRALinear/speechllm.up", LinearOptions{2048, 5632}, {2048}, {kLora});
    add<Steps>("StepLinear/moshi.depth.fc1", LinearOptions{1024, 5632}, {.channels = 1024, .weights_used = 0.125},
               {kBf16, kInt4});
    add<GatedMlp<B>>("GatedMlp/maya3", MlpOptions{2048, 6144}, {2048}, {kBf16, kInt8, kInt4});
    add<Mlp<B>>("Mlp/wavlm", MlpOptions{1024, 4096, Activation::gelu, true}, {1024}, {kF32, kInt8});
  }

  void small_layers() const {
    add<RMSNorm<B>>("RMSNorm/glm", NormOptions{4096}, {4096});
    add<LayerNorm<B>>("LayerNorm/wavlm", NormOptions{1024}, {1024});
    add<InstanceNorm<B>>("InstanceNorm/wav2vec2", NormOptions{512}, {512});
    add<LayerScale<B>>("LayerScale/mimi", Index{512}, {512});
    const auto look_up = [](Context<B>& ctx, const Embedding<B>& layer, View<B> x) {
      return [&ctx, &layer, ids = std::vector<TokenId>(x.rows()), random = detail::Random(0)]() mutable {
        for (TokenId& id : ids) id = static_cast<TokenId>(random.bits() % layer.table().rows());
        return layer(ctx, ids);
      };
    };
    add<Embedding<B>>("Embedding/moshi", EmbeddingOptions{32001, 4096}, {.channels = 1, .weights_used = 0}, {kBf16},
                      look_up);
  }

  void attention() const {
    const AttentionOptions qwen{.width = 2048, .heads = 16, .kv_heads = 8, .head_norm_eps = 1e-6F};
    const AttentionOptions glm{
        .width = 4096, .heads = 32, .kv_heads = 2, .rope = {5e6, RopePairs::adjacent, 64}, .keys = {.key = ""}};
    add_cached<Attention<B>>("Attention/maya3.after_1024", qwen, qwen, 1024, {kBf16, kInt4});
    add_cached<Attention<B, GPTQLinear<B>>>("Attention/glm.after_4096", glm, glm, 4096, {gptq("4bit", 4)});
    const AttentionOptions moshi{.width = 4096, .heads = 32, .window = 3000};
    add_cached<Attention<B>>("Attention/moshi.after_3008", moshi, moshi, 3008, {kInt4});
    add_cached<InPlace>("ResidualBlock/maya3.after_256", BlockOptions{qwen, {2048, 6144}}, qwen, 256,
                        {kBf16, kInt8, kInt4});
    const AttentionOptions wavlm{.width = 1024, .heads = 16, .causal = false};
    add_cached<Biased>("GatedBiasAttention/wavlm.after_256", wavlm, wavlm, 256, {kF32});
    const auto recall = [](Context<B>& ctx, const CrossAttention<B>& layer, View<B> x) {
      return [&ctx, &layer, x, memory = layer.remember(ctx, x.slice_rows(0, 1), 256)]() mutable {
        return layer(ctx, x, memory);
      };
    };
    add<CrossAttention<B>>("CrossAttention/maya3", CrossAttentionOptions{1024, 16},
                           {.channels = 1024, .weights_used = 0.5}, {kBf16}, recall);
  }

  void audio() const {
    constexpr ConvPadding causal = ConvPadding::causal;
    add<Conv1d<B>>("Conv1d/mimi.512_to_1024", Conv1dOptions{512, 1024, 16, 8, 1, 1, causal},
                   {.channels = 512, .inputs_per_row = 8}, {kF32, kBf16, kInt8});
    add<Conv1d<B>>("Conv1d/wavlm.features", Conv1dOptions{512, 512, 3, 2, 1, 1, causal},
                   {.channels = 512, .inputs_per_row = 2});
    add<Conv1d<B>>("Conv1d/wavlm.positions", Conv1dOptions{1024, 1024, 128, 1, 1, 16, ConvPadding::symmetric}, {1024});
    add<ConvTranspose1d<B>>("ConvTranspose1d/mimi.1024_to_512", ConvTranspose1dOptions{1024, 512, 16, 8, 1, causal},
                            {1024}, {kF32, kBf16, kInt8});
    add<ConvTranspose1d<B>>("ConvTranspose1d/mimi.upsample", ConvTranspose1dOptions{512, 512, 4, 2, 512, causal},
                            {512});
    add<SeanetBlock<B>>("SeanetBlock/mimi.256", SeanetBlockOptions{256, 128}, {256});
    const auto round_trip = [](Context<B>& ctx, const SplitRvq<B>& layer, View<B> x) {
      return [&ctx, &layer, x] {
        const auto codes = ctx.template tensor<TokenId>(x.rows(), layer.codebooks());
        layer.encode(ctx, codes, x);
        return layer.decode(ctx, codes);
      };
    };
    add<SplitRvq<B>>("SplitRvq/mimi.8_codebooks", SplitRvqOptions{{512, 8, 2048, 256}}, {512}, {kF32}, round_trip);
  }

 private:
  struct Steps : StepLinear<B> {
    Steps(const Scope<B>& at, const LinearOptions& options) : StepLinear<B>(at.with_steps(8), options) {}
    Tensor<B> operator()(Context<B>& ctx, View<B> x) const { return StepLinear<B>::operator()(ctx, x, 0); }
  };

  struct InPlace : DecoderBlock<B> {
    using DecoderBlock<B>::DecoderBlock;
    Tensor<B> operator()(Context<B>& ctx, View<B> x, const CacheView<B>& cache) const {
      Tensor<B> y = ctx.copy(x);
      DecoderBlock<B>::operator()(ctx, y, cache);
      return y;
    }
  };

  struct Biased : GatedBiasAttention<B> {
    using GatedBiasAttention<B>::GatedBiasAttention;
    Tensor<B> operator()(Context<B>& ctx, View<B> x, const CacheView<B>& cache) const {
      return GatedBiasAttention<B>::operator()(ctx, x, cache, table);
    }
    Parameter<B> table{bench::random_values(16 * 1601), 1601};
  };

  template <class Layer, class Prepare = bench::PlainCall>
  void add(const std::string& name, const auto& options, LayerCase setup,
           std::initializer_list<Format> formats = {kF32}, Prepare prepare = {}) const {
    for (const Format& format : formats) {
      setup.format = format.stored;
      setup.weights = format.loaded;
      bench::add_layer<B, Layer>(detail::concat(backend_, '/', name, '/', format.name), options, setup, prepare);
    }
  }

  template <class Layer>
  void add_cached(const std::string& name, const auto& options, const AttentionOptions& attention, Index past,
                  std::initializer_list<Format> formats) const {
    const CacheShape shape = attention.cache_shape();
    const auto per_head = static_cast<double>(4 * past * shape.head_dim);
    const bench::Cost cache{per_head * static_cast<double>(shape.heads),
                            per_head * static_cast<double>(attention.heads)};
    const auto step = [shape, past](Context<B>& ctx, const Layer& layer, View<B> x) {
      return [&ctx, &layer, x, state = filled_state(ctx, shape, past, x.rows())] {
        return layer(ctx, x, Batch<B>(ctx, *state, x.rows()).layer(0));
      };
    };
    add<Layer>(name, options, {.channels = attention.width, .extra = cache}, formats, step);
  }

  std::string backend_;
};

template <Backend B>
int run(const char* backend, int argc, char** argv) noexcept try {
  const Suite<B> suite(backend);
  suite.projections();
  suite.small_layers();
  suite.attention();
  suite.audio();
  return bench::run_all(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

}  // namespace lamina::benchmarks
