#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <lamina/backends/cuda/detail/blas.hpp>

#include "instruction_cases.hpp"
#include "support/numbers.hpp"

namespace lamina::test::blas {

using namespace instructions;

/// Where a matrix lies in its allocation, in elements.
struct Placement {
  Index lead, stride;
};

struct Problem {
  Index rows, outputs, depth;
  Placement y, x, weights;
  Index bias_lead;  ///< Negative for no bias.
  bool accumulate;
};

/// Runs it directly and then as a replayed step. Small whole numbers are exact in every type, so all of y's allocation
/// must equal what plain loops give.
template <class T>
void check_gemm(Context<Cuda>& ctx, Dice& dice, const Problem& p, T (*narrowed)(float), bool tf32 = false) {
  const auto numbers = [&](Placement at, Index rows, Index cols) {
    std::vector<float> values = dice.values(at.lead + rows * at.stride + cols + 1);
    for (float& value : values) value = std::round(8.0F * value);
    return values;
  };
  const auto in_type = [&](const std::vector<float>& values) {
    std::vector<T> converted(values.size());
    std::ranges::transform(values, converted.begin(), narrowed);
    return on_device(converted);
  };
  std::vector<float> y = numbers(p.y, p.rows, p.outputs);
  const std::vector<float> x = numbers(p.x, p.rows, p.depth), weights = numbers(p.weights, p.outputs, p.depth);
  const std::vector<float> bias = numbers({4, 0}, 1, p.outputs);
  const auto their_y = on_device(y), their_bias = on_device(bias);
  const auto their_x = in_type(x), their_weights = in_type(weights);
  const auto step = [&] {
    gemm<T>(ctx.backend(), {their_y.data() + p.y.lead, p.rows, p.outputs, p.y.stride},
            {their_x.data() + p.x.lead, p.rows, p.depth, p.x.stride},
            {their_weights.data() + p.weights.lead, p.weights.stride},
            {p.bias_lead < 0 ? nullptr : their_bias.data() + p.bias_lead, p.accumulate, tf32});
  };
  Recording recording;
  for (const bool replayed : {true, false}) {
    replayed ? ctx.replay(recording, step) : step();
    for (Index at = 0; at < p.rows * p.outputs; ++at) {
      const Index row = at / p.outputs, output = at % p.outputs;
      float& sum = y[p.y.lead + row * p.y.stride + output];
      sum = (p.accumulate ? sum : 0.0F) + (p.bias_lead < 0 ? 0.0F : bias[p.bias_lead + output]);
      for (Index k = 0; k < p.depth; ++k)
        sum += x[p.x.lead + row * p.x.stride + k] * weights[p.weights.lead + output * p.weights.stride + k];
    }
    CHECK(on_host(ctx, their_y) == y);
  }
}

/// Half of the problems are aligned. Few sizes, so that one size meets the cached plans of several layouts.
inline void check_gemms(int count) {
  Context<Cuda> ctx;
  Dice dice(7);
  const auto same = [](float value) { return value; };
  for (int round = 0; round < count; ++round) {
    CAPTURE(round);
    const bool tidy = round % 2 == 0;
    const auto place = [&](Index cols) {
      return tidy ? Placement{0, cols}
                  : Placement{dice.one_of<Index>({0, 1, 2, 8}), cols + dice.one_of<Index>({0, 0, 1, 8})};
    };
    Problem p{dice.one_of<Index>({1, 24}), dice.one_of<Index>({5, 32}), dice.one_of<Index>({0, 3, 64, 64, 64})};
    p.y = place(p.outputs);
    p.x = place(round % 6 == 1 ? 0 : p.depth);
    p.weights = place(p.depth);
    p.bias_lead = dice.one_of<Index>({-1, 0, 4, tidy ? 0 : 1});
    p.accumulate = dice.one_of({false, true});
    check_gemm<float>(ctx, dice, p, same, round % 4 < 2);
    check_gemm<Half>(ctx, dice, p, detail::to_half);
    check_gemm<BFloat>(ctx, dice, p, detail::to_bfloat, true);
  }
}

TEST_SUITE("blas") {
  TEST_CASE("gemm takes every type and layout, with a bias or not, in a graph and outside") { check_gemms(60); }

  TEST_CASE("gemm keeps all the bits of float32 unless TF32 is allowed") {
    constexpr Index size = 64;
    const float fine = 1.0F + 0x1p-14F;
    Context<Cuda> ctx;
    const auto x = on_device(std::vector(size * size, fine)), weights = on_device(std::vector(size * size, 1.0F));
    const Tensor<Cuda> y(size, size);
    const auto product = [&](bool tf32) {
      gemm<float>(ctx.backend(), y, x.reshaped(size), {weights.data(), size}, {.tf32 = tf32});
      return ctx.download(y).back() / size;
    };
    const float rounded = product(true);
    CHECK((rounded == 1.0F || rounded == fine));
    CHECK(product(false) == fine);
  }
}

}  // namespace lamina::test::blas
