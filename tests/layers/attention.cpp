#include <string>
#include <utility>
#include <vector>

#include <lamina/backends/cpu.hpp>
#include <lamina/backends/reference.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/attention.hpp>
#include <lamina/layers/gptq_linear.hpp>
#include <lamina/layers/latent_attention.hpp>
#include <lamina/layers/layer_norm.hpp>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

/// A prompt of all but the last row, and then that row.
template <class B>
std::vector<float> attend_in_two_steps(const auto& layer, const std::vector<float>& values, Index width,
                                       CacheFormat cache = CacheFormat::floats) {
  Context<B> ctx({Precision::exact, 2, cache});
  const Tensor<B> x = ctx.upload(values, width);
  State<B> state(ctx, {layer.cache_shape()}, {.capacity = x.rows()});
  std::vector<float> outputs;
  for (const Index rows : {x.rows() - 1, Index{1}}) {
    Batch<B> batch(ctx, state, rows);
    for (const float value : ctx.download(layer(ctx, x.slice_rows(state.position(), rows), batch.layer(0))))
      outputs.push_back(value);
    batch.advance();
  }
  return outputs;
}

TEST_CASE_TEMPLATE("ALiBi, sinks and values of their own size give PyTorch's numbers", B, Reference, Cpu) {
  const auto folder = fixture("variants/attention");
  const std::vector<float> x = read_safetensors(folder / "inputs.safetensors").tensors.at("x").floats();
  for (const auto& [name, expected] : read_safetensors(folder / "expected.safetensors").tensors) {
    AttentionOptions options{
        .width = 16, .heads = 6, .kv_heads = 3, .head_dim = 8, .value_dim = 5, .positioned = false};
    if (name != "sinks") options.slopes = alibi_slopes(6);
    if (name != "alibi") options.keys.sinks = "sinks";
    const auto layer = load<Attention<B>>(open_checkpoint(folder), options, {.allow_unused = true});
    CHECK_MESSAGE(max_difference(attend_in_two_steps<B>(layer, x, 16), expected.floats()) < 1e-5, name);
    const double rounded = max_difference(attend_in_two_steps<B>(layer, x, 16, CacheFormat::int8), expected.floats());
    CHECK_MESSAGE((rounded > 1e-4 && rounded < 0.05), name);
  }
}

TEST_CASE("each projection of an attention may have a bias or none") {
  const AttentionOptions options{.width = 8, .heads = 2, .input_bias = true, .key_bias = false};
  std::string biases;
  for (const auto& binding : dry_run<Attention<Cpu>>(options))
    biases += binding.key.ends_with("bias") ? binding.key[0] : ' ';
  std::erase(biases, ' ');
  CHECK(biases == "qv");
  AttentionOptions fused = options;
  fused.keys.key = "";
  check_error<ConfigError>([&] { dry_run<Attention<Cpu>>(fused); }, {"one bias"});
  check_error<ConfigError>([] { dry_run<Attention<Cpu>>(AttentionOptions{.width = 8, .heads = 2, .slopes = {1}}); },
                           {"1 slopes"});
}

/// Is not known to take several heads a row.
struct OwnRmsNorm : RMSNorm<Cpu> {
  using RMSNorm::RMSNorm;
  Tensor<Cpu> operator()(Context<Cpu>& ctx, View<Cpu> x) const {
    CHECK(x.cols() == 4);
    return RMSNorm::operator()(ctx, x);
  }
};

TEST_CASE("a norm of any type is given one head a row") {
  const AttentionOptions options{.width = 16, .heads = 4, .kv_heads = 2, .head_norm_eps = 1e-5F, .keys = {.key = ""}};
  const std::vector<float> x = random_values(Index{5} * 16);
  const auto own = load<Attention<Cpu, Linear<Cpu>, Rope<Cpu>, OwnRmsNorm>>(random_weights(), options);
  CHECK(attend_in_two_steps<Cpu>(own, x, 16) ==
        attend_in_two_steps<Cpu>(load<Attention<Cpu>>(random_weights(), options), x, 16));
  CHECK(dry_run<Attention<Cpu, Linear<Cpu>, Rope<Cpu>, LayerNorm<Cpu>>>(options).size() == 6);
}

TEST_CASE("latent attention caches only its latent and its rotary key") {
  const LatentAttentionOptions options{
      .width = 32, .heads = 16, .latent = 96, .plain_dim = 32, .rotary_dim = 32, .value_dim = 32};
  const Context<Cpu> ctx({Precision::exact, 1});
  CHECK(State<Cpu>(ctx, {options.cache_shape()}, {.capacity = 64}).bytes() == 64 * (96 + 32) * 4);

  const auto layer = load<LatentAttention<Cpu>>(random_weights(), options);
  const std::vector<float> x = random_values(Index{40} * 32);
  const double rounded =
      max_difference(attend_in_two_steps<Cpu>(layer, x, 32, CacheFormat::int8), attend_in_two_steps<Cpu>(layer, x, 32));
  CHECK((rounded > 1e-4 && rounded < 0.05));
}

TEST_CASE("a projection that a layer rearranges has its weights in any stored format") {
  struct BothWays {
    BothWays(const Scope<Cpu>& at, const LinearOptions& o)
        : linear(at / 0, o), dense(at.build_table(detail::bind_as_dense(at / 0, o.in, o.out))) {}
    GPTQLinear<Cpu> linear;
    Cpu::Matrix dense;
  };
  const auto both = load<BothWays>(random_weights({.gptq = GptqConfig{.group_size = 32, .act_order = true}}),
                                   LinearOptions{64, 96}, {.prefix = "layers"});
  REQUIRE(both.linear.matrix().codes() != nullptr);
  Context<Cpu> ctx({Precision::exact, 1});
  const Tensor<Cpu> x = ctx.upload(random_values(64), 64);
  const Tensor<Cpu> y = ctx.tensor(1, 96);
  ctx(op::MatMul{}, y, x, both.dense, View<Cpu>());
  CHECK(max_difference(y.span(), ctx.download(both.linear(ctx, x))) < 1e-5);
}

/// A backend from before the variants: it passes every operation on, and declares nothing.
struct Earlier {
  using Memory = Cpu::Memory;
  using Matrix = Cpu::Matrix;
  explicit Earlier(const ContextOptions& options) : inner(options) {}
  auto pool() { return inner.pool(); }
  Cpu inner;
};

template <class Op, class... Args>
  requires Implements<Cpu, Op>
void run(Earlier& earlier, const Op& op, Args&&... args) {
  run(earlier.inner, op, std::forward<Args>(args)...);
}

TEST_CASE("a backend that does not declare the variants of attention is refused them") {
  const AttentionOptions sloped{.width = 8, .heads = 2, .slopes = alibi_slopes(2)};
  check_error<InputError>([&] { dry_run<Attention<Earlier>>(sloped); }, {"kAttentionVariants"});
  const Context<Earlier> ctx({.threads = 1});
  for (const CacheShape& shape :
       {CacheShape{1, 4, 0, 0, 0, 2}, {1, 4, 0, 0, 0, 0, true}, {1, 4, 0, 0, 0, 0, false, 9}}) {
    check_error<InputError>([&] { State<Earlier>(ctx, {shape}); }, {"kAttentionVariants"});
  }
}

}  // namespace
}  // namespace lamina::test
