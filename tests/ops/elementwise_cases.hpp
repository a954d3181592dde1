#pragma once

#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "rig.hpp"

namespace lamina::test {

inline constexpr std::array<std::pair<Index, Index>, 8> kAwkwardShapes{
    {{1, 1}, {0, 5}, {1, 7}, {3, 16}, {5, 33}, {37, 1}, {2, 1031}, {131, 150}}};

/// Runs `script(rig, rows, cols)` at each shape, and compares all that it has touched.
void check_at_awkward_shapes(double tolerance, auto script) {
  for (const auto& shape : kAwkwardShapes) {
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
      const double found = departure(seed + shape.second, [&](auto& rig) {
        script(rig, shape.first, shape.second);
        return rig.contents();
      });
      CHECK_MESSAGE(found <= tolerance, shape.first, " x ", shape.second, ": ", found);
    }
  }
}

TEST_CASE("values move to the backend and back") {
  Context<Tested> ctx;
  const Tensor<Tested> x = ctx.upload(std::vector<float>{1, 2, 3, 4, 5, 6}, 3);
  ctx.write(x.slice_cols(1, 1), std::vector<float>{8, 9});
  CHECK(ctx.download(x) == std::vector<float>{1, 8, 3, 4, 9, 6});
  CHECK(ctx.download(x.slice_cols(1, 2)) == std::vector<float>{8, 3, 9, 6});
  check_error<InputError>([&] { ctx.write(x, std::vector<float>{1}); }, {"[2, 3]", "1 values"});
  check_error<InputError>([&] { ctx(op::Add{}, x, x.slice_cols(0, 2)); }, {"[2, 2]", "[2, 3]"});
}

TEST_CASE("a replayed step takes effect once a call, on the values of the moment") {
  Context<Tested> ctx;
  const Tensor<Tested> sum = ctx.upload(std::vector{0.0F}, 1);
  const Tensor<Tested> term = ctx.tensor(1, 1);
  Recording recording;
  for (const float value : {1.0F, 10.0F, 100.0F, 1000.0F}) {
    ctx.write(term, std::vector{value});
    ctx.replay(recording, [&] { ctx(op::Add{2.0F}, sum, ctx.copy(term)); });
  }
  CHECK(ctx.download(sum)[0] == 2222.0F);
}

TEST_CASE("arithmetic") {
  check_at_awkward_shapes(2e-6, [](auto& rig, Index rows, Index cols) {
    std::array<decltype(rig.random(0, 0)), 7> views;
    for (auto& view : views) view = rig.random(rows, cols);
    const auto row = rig.random(1, cols).broadcast(rows);
    const auto x = views[6];
    rig.ctx(op::Fill{0.5F}, views[0]);
    rig.ctx(op::Copy{}, views[1], x);
    rig.ctx(op::Affine{1.5F, -0.25F}, views[2], x);
    rig.ctx(op::Affine{-2.0F, 0.5F}, views[2], views[2]);
    rig.ctx(op::Add{-0.5F}, views[3], x);
    rig.ctx(op::Add{}, views[3], row);
    rig.ctx(op::MultiplyAdd{}, views[4], x, row);
    rig.ctx(op::Gate{}, views[5], row, views[5]);
  });
}

TEST_CASE("a soft cap keeps what is far below it, and holds what is far above") {
  Context<Tested> ctx({Precision::exact});
  const std::vector<float> values{-1e30F, -40.0F, -1.0F, 0.0F, 1e-3F, 2.5F, 1e30F};
  for (const float cap : {1.0F, 30.0F, 1e9F}) {
    const Tensor<Tested> x = ctx.upload(values, 7);
    ctx(op::SoftCap{cap}, x, x);
    const std::vector<float> capped = ctx.download(x);
    for (std::size_t at = 0; at < values.size(); ++at) {
      const double expected = cap * std::tanh(static_cast<double>(values[at]) / cap);
      CHECK(std::abs(capped[at] - expected) <= 1e-6 * std::abs(expected));
    }
  }
}

TEST_CASE("activations") {
  using enum Activation;
  for (const Activation function : {identity, relu, silu, gelu, gelu_tanh, elu, sigmoid}) {
    INFO("activation ", static_cast<int>(function));
    check_at_awkward_shapes(3e-6, [function](auto& rig, Index rows, Index cols) {
      const auto x = rig.random(rows, cols, 6.0F);
      const auto y = rig.random(rows, cols);
      rig.ctx(op::Activate{function}, y, x);
      rig.ctx(op::Gate{function}, x, x, rig.random(rows, cols));
    });
  }
}

TEST_CASE("activations have PyTorch's values, also far out") {
  using enum Activation;
  const std::vector<float> inputs{-1e30F, -200.0F, -1.5F, 0.0F, 0.75F, 200.0F};
  const std::vector<std::pair<Activation, std::vector<float>>> known{
      {relu, {0, 0, 0, 0, 0.75F, 200}},
      {silu, {0, 0, -0.2736383F, 0, 0.5093840F, 200}},
      {gelu, {0, 0, -0.1002108F, 0, 0.5800295F, 200}},
      {gelu_tanh, {0, 0, -0.1004284F, 0, 0.5799606F, 200}},
      {elu, {-1, -1, -0.7768698F, 0, 0.75F, 200}},
      {sigmoid, {0, 0, 0.1824255F, 0.5F, 0.6791787F, 1}}};
  Context<Tested> ctx;
  for (const auto& [function, expected] : known) {
    const Tensor<Tested> x = ctx.upload(inputs, 3);
    ctx(op::Activate{function}, x, x);
    CHECK(max_difference(ctx.download(x), expected) < 1e-6);
  }
}

TEST_CASE("norms") {
  check_at_awkward_shapes(2e-5, [](auto& rig, Index rows, Index cols) {
    const auto weight = rig.random(1, cols);
    const auto bias = rig.random(1, cols);
    const auto x = rig.random(rows, cols);
    const auto heads = rig.random(rows, 3 * cols);
    const auto sum = rig.random(rows, cols);
    rig.ctx(op::RmsNorm{1e-3F}, heads, heads, weight);
    rig.ctx(op::AddRmsNorm{1e-3F}, rig.random(rows, cols), sum, x, weight);
    rig.ctx(op::LayerNorm{1e-2F}, rig.random(rows, cols), x, weight, bias.slice_rows(0, 0));
    rig.ctx(op::InstanceNorm{1e-2F}, rig.random(rows, cols), x, weight, bias);
    rig.ctx(op::LayerNorm{1e-2F}, x, x, weight, bias);
  });
}

TEST_CASE("norms have known values, also around a large mean") {
  Context<Tested> ctx;
  const auto of = [&](std::vector<float> values, Index cols) { return ctx.upload(values, cols); };
  const Tensor<Tested> y = ctx.tensor(2, 2);
  const Tensor<Tested> weight = of({1, 2}, 2);
  const Tensor<Tested> bias = of({0, 10}, 2);
  ctx(op::RmsNorm{11.0F}, y, of({1, 7, 0, 0}, 2), weight);
  CHECK(max_difference(ctx.download(y), std::vector{1 / 6.0F, 14 / 6.0F, 0.0F, 0.0F}) < 1e-6);
  const Tensor<Tested> x = of({10000, 10006, 10006, 10000}, 2);
  ctx(op::LayerNorm{16.0F}, y, x, weight, bias);
  CHECK(max_difference(ctx.download(y), std::vector{-0.6F, 11.2F, 0.6F, 8.8F}) < 1e-5);
  ctx(op::InstanceNorm{16.0F}, y, of({10000, 6, 10006, 0}, 2), weight, bias);
  CHECK(max_difference(ctx.download(y), std::vector{-0.6F, 11.2F, 0.6F, 8.8F}) < 1e-5);
}

}  // namespace lamina::test
