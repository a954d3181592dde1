#pragma once

#include <utility>
#include <vector>

#include <lamina/layers/detail/conv_engine.hpp>
#include <lamina/layers/detail/conv_weight.hpp>

namespace lamina {

/// The sizes and padding of a ConvTranspose1d.
struct ConvTranspose1dOptions {
  Index in = 0;
  Index out = 0;
  Index kernel = 1;  ///< At least the stride.
  Index stride = 1;
  Index groups = 1;
  /// Of the (time - 1) * stride + kernel outputs, `causal` and `symmetric` keep time * stride: the first, or those in
  /// the middle, with an odd row cut from the start.
  ConvPadding padding = ConvPadding::none;
  bool bias = false;
  WeightNorm weight_norm = WeightNorm::none;
};

/// y[t * stride + j, o] += W[c, o, j] x[t, c], on top of b[o].
/// Keys: `weight` [in, out / groups, kernel], and `bias` [out] if the options ask for it.
/// With causal padding it also streams: see make_state() and the calls that take states.
template <Backend B>
class ConvTranspose1d : public detail::Convolution<B> {
  using Base = detail::Convolution<B>;

 public:
  ConvTranspose1d(Scope<B> at, const ConvTranspose1dOptions& o) : ConvTranspose1d(at, o, checked_shape(at, o)) {}

  using Base::operator();
  using Base::output_rows;

  /// The outputs of a whole input of `rows`.
  Index output_rows(Index rows) const { return rows == 0 ? 0 : rows * this->shape().phases + extra_rows_; }

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return ctx.observe(this->name(), [&] {
      Tensor<B> y = this->whole(ctx, x);
      const Index rows = output_rows(x.rows());
      return y.rows() == rows ? std::move(y) : ctx.copy(y.slice_rows(first_row_, rows));
    });
  }

 private:
  ConvTranspose1d(const Scope<B>& at, const ConvTranspose1dOptions& o, const detail::ConvShape& shape)
      : Base(at, kernel(at, o, shape), {shape.taps - 1, o.padding == ConvPadding::causal ? 0 : shape.taps - 1},
             o.padding == ConvPadding::causal),
        first_row_(o.padding == ConvPadding::symmetric ? (o.kernel - o.stride + 1) / 2 : 0),
        extra_rows_(o.padding == ConvPadding::none ? o.kernel - o.stride : 0) {}

  /// The `stride` outputs from t * stride on are the phases of a plain convolution over the inputs up to t.
  static detail::ConvShape checked_shape(const Scope<B>& at, const ConvTranspose1dOptions& o) {
    detail::check_conv_sizes(at.prefix(), {o.in, o.out, o.kernel, o.stride, 1, o.groups});
    if (o.kernel < o.stride) throw InputError(at.prefix(), ": kernel ", o.kernel, " is less than stride ", o.stride);
    return {o.in, o.out, detail::ceil_div(o.kernel, o.stride), 1, 1, o.groups, o.stride};
  }

  static detail::ConvKernel<B> kernel(const Scope<B>& at, const ConvTranspose1dOptions& o,
                                      const detail::ConvShape& shape) {
    const Index channels = o.in / o.groups;
    const Index outputs = o.out / o.groups;
    const Index cols = shape.taps * channels;
    const detail::ConvWeight weight(at, {o.in, outputs, o.kernel}, cols, o.weight_norm);
    std::vector<Index> of_tap(o.kernel);
    for (Index tap = 0; tap < o.kernel; ++tap) {
      of_tap[tap] = tap % o.stride * o.out * cols + (shape.taps - 1 - tap / o.stride) * channels;
    }
    const auto place = [&](Index in, Index out, Index tap) {
      return (in / channels * outputs + out) * cols + in % channels + of_tap[tap];
    };
    return {at, shape, o.bias, [&] { return weight.arranged(o.stride * o.out, cols, place); }};
  }

  Index first_row_;
  Index extra_rows_;
};

}  // namespace lamina
