#pragma once

#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/auto_linear.hpp>
#include <lamina/layers/mixture_of_experts.hpp>

#include "ops/rig.hpp"

namespace lamina::test {

/// A mixture's outputs for steps of several sizes. Each is replayed on new rows, which choose other experts.
template <Backend B>
std::vector<float> run_mixture(Rig<B>& rig, const RandomFormat& stored, const LoadOptions& loaded,
                               const MlpOptions& expert) {
  const MixtureOptions<> options{{expert.width, 7, 3, {.normalize = true}}, expert};
  const auto mixture = load<MixtureOfExperts<B, AutoLinear<B>, TopKRouter<B>>>(random_weights(stored), options, loaded);
  std::vector<float> outputs;
  for (const Index rows : {1, 2, 19}) {
    const MutableView<B> x = rig.random(rows, expert.width);
    const Tensor<B> y = rig.ctx.tensor(rows, expert.width);
    Recording recording;
    for (int turn = 0; turn < 2; ++turn) {
      rig.ctx.write(x, rig.dice.values(x.size()));
      rig.ctx.replay(recording, [&] { rig.ctx(op::Copy{}, y, mixture(rig.ctx, x)); });
      for (const float value : rig.ctx.download(y)) outputs.push_back(value);
    }
  }
  return outputs;
}

TEST_CASE("experts in every format are chosen and run on the device") {
  const auto check = [](const RandomFormat& stored, const LoadOptions& loaded, const MlpOptions& expert) {
    CHECK(departure(1, [&](auto& rig) { return run_mixture(rig, stored, loaded, expert); }) <= 1e-5);
  };
  const MlpOptions awkward{.width = 270, .inner = 37, .bias = true};
  const MlpOptions fused{.width = 128, .inner = 32, .activation = Activation::gelu, .keys = {.gate = ""}};
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) check({.dtype = dtype}, {}, awkward);
  for (const WeightFormat format : {WeightFormat::int8, WeightFormat::int4}) check({}, {.weights = format}, awkward);
  for (const int bits : {2, 3, 4, 8})
    check({.gptq = GptqConfig{.bits = bits, .group_size = 32, .act_order = bits > 3}}, {}, fused);
  // No one kernel serves these, so all the experts run.
  check({.lora = LoraConfig{}}, {.merge_lora = false}, fused);
  check({}, {.weight_rules = {{"experts.2.*", WeightFormat::int8}}}, fused);
}

}  // namespace lamina::test
