#include <lamina/layers/rvq.hpp>
#include <lamina/layers/seanet.hpp>
#include <lamina/layers/step_linear.hpp>

#include "support.hpp"

namespace lamina::test {
namespace {

TEST_CASE("a quantiser takes the nearest entry to each residual, and the first on a tie") {
  WeightSource source;
  const auto add = [&](const std::string& at, const std::vector<float>& sums, const std::vector<float>& usage) {
    source.tensors[at + ".codebook.embed_sum"] = StoredTensor({3, 2}, sums);
    source.tensors[at + ".codebook.cluster_usage"] = StoredTensor({3}, usage);
  };
  add("layers.0", {200, 0, 8, 0, 0, 4}, {2, 2, 1});    // (100, 0), (4, 0), (0, 4)
  add("layers.1", {1e-5F, 0, 0, 1, 0, 1}, {0, 1, 1});  // (1, 0), (0, 1), (0, 1)
  const auto rvq = load<Rvq<Cpu>>(source, RvqOptions{2, 2, 3, 2});
  Context<Cpu> ctx(kExact);
  const auto codes = ctx.tensor<TokenId>(2, 2);
  rvq.encode(ctx, codes, ctx.upload(std::vector<float>{5, 0, 0, 6}, 2));
  CHECK(ctx.download(codes) == std::vector<TokenId>{1, 0, 2, 1});
  CHECK(ctx.download(rvq.decode(ctx, codes)) == std::vector<float>{5, 0, 0, 5});
  CHECK(ctx.download(rvq.decode(ctx, codes.slice_cols(0, 1))) == std::vector<float>{4, 0, 0, 4});
  check_error<InputError>([&] { rvq.decode(ctx, codes.reshaped(4)); }, {"4 codebooks", "1 to 2"});
}

TEST_CASE("a SEANet with dilated blocks streams row by row") {
  Context<Cpu> ctx(kExact);
  for (const bool decoder : {false, true}) {
    const SeanetOptions o{.decoder = decoder, .channels = 2, .width = 2, .filters = 4, .ratios = {3, 2}, .blocks = 3};
    const auto seanet = load<Seanet<Cpu>>(random_weights(), o);
    const Tensor<Cpu> x = ctx.upload(random_values(2 * 100), 2);
    SeanetState<Cpu> state = seanet.make_state();
    CHECK(seanet.output_rows(state, 100) == (decoder ? 600 : 16));
    std::vector<float> got;
    for (Index row = 0; row < x.rows(); ++row) extend(got, ctx.download(seanet(ctx, x.slice_rows(row, 1), state)));
    CHECK(max_difference(got, ctx.download(seanet(ctx, x))) < 1e-4);
  }
}

struct ThreeSteps : StepLinear<Cpu> {
  ThreeSteps(const Scope<Cpu>& at, const LinearOptions& o) : StepLinear<Cpu>(at.with_steps(3), o) {}
};

TEST_CASE("a per-step linear gives each row the matrix of its position") {
  const WeightSource source{.tensors = {{"weight", StoredTensor({3, 1, 1}, std::vector<float>{2, 3, 5})}}};
  const auto linear = load<ThreeSteps>(source, LinearOptions{1, 1});
  Context<Cpu> ctx(kExact);
  const Tensor<Cpu> x = ctx.upload(std::vector<float>{1, 10, 100}, 1);
  CHECK(ctx.download(linear(ctx, x, 1)) == std::vector<float>{3, 30, 300});
  check_error<InputError>([&] { linear(ctx, x, 3); }, {"step 3"});
  check_error<InputError>([&] { linear(ctx, x); }, {"needs a batch"});
  std::vector<State<Cpu>> states(2, State<Cpu>(ctx, {}));
  Batch<Cpu>(ctx, states[0], 2).advance();
  const std::vector<Segment<State<Cpu>>> segments{{&states[0], 1}, {&states[1], 2}};
  const Batch<Cpu> batch(ctx, segments);
  CHECK(ctx.download(linear(ctx, x)) == std::vector<float>{5, 20, 300});
}

}  // namespace
}  // namespace lamina::test
