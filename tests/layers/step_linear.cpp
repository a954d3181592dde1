#include <lamina/layers/step_linear.hpp>

#include "support/layers.hpp"

namespace lamina::test {
namespace {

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
