#pragma once

#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/conv1d.hpp>
#include <lamina/layers/conv_transpose1d.hpp>
#include <lamina/layers/linear.hpp>
#include <lamina/layers/step_linear.hpp>

namespace lamina::test {

/// One layer of each kind that arranges its own matrices, as those arrangements are part of the quantised format.
template <Backend B>
struct EveryMatrix {
  Linear<B> wide;
  Linear<B> bytes;
  Linear<B> halves;
  Conv1d<B> conv;
  ConvTranspose1d<B> transposed;
  StepLinear<B> steps;

  EveryMatrix(const Scope<B>& at, Index width)
      : wide(at / "wide", {width, 160, true}),
        bytes(at / "bytes", {160, 6}),
        halves(at / "halves", {6, 4}),
        conv(at / "conv", {4, 6, 3, 1, 1, 2}),
        transposed(at / "transposed", {6, 5, 4, 2}),
        steps((at / "steps").with_steps(2), {5, 3}) {}

  /// For five rows of a ramp.
  std::vector<float> outputs() const {
    Context<B> ctx({Precision::exact, 1});
    std::vector<float> x(5 * wide.matrix().cols());
    for (std::size_t at = 0; at < x.size(); ++at) x[at] = static_cast<float>(at % 7) - 3.0F;
    const Tensor<B> narrow = halves(ctx, bytes(ctx, wide(ctx, ctx.upload(x, wide.matrix().cols()))));
    return ctx.download(steps(ctx, transposed(ctx, conv(ctx, narrow)), 1));
  }
};

inline constexpr Index kEveryMatrixWidth = 35;

/// How the stored folder was quantised.
inline LoadOptions every_format() {
  return {WeightFormat::int4, {{"bytes.*", WeightFormat::int8}, {"halves.*", WeightFormat::bf16}}};
}

}  // namespace lamina::test
