#pragma once

#include <algorithm>

#include <lamina/layers/detail/conv_engine.hpp>
#include <lamina/layers/detail/conv_weight.hpp>

namespace lamina {

/// The sizes and padding of a Conv1d.
struct Conv1dOptions {
  Index in = 0;
  Index out = 0;
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index groups = 1;
  ConvPadding padding = ConvPadding::none;
  ConvFill fill = ConvFill::zeros;
  bool bias = false;
  WeightNorm weight_norm = WeightNorm::none;
};

/// y[t, o] = b[o] + sum over c and j of W[o, c, j] x[t * stride + j * dilation, c], on the padded [time, in] input.
/// Keys: `weight` [out, in / groups, kernel], and `bias` [out] if the options ask for it.
/// Without symmetric padding it also streams: see make_state() and the calls that take states.
template <Backend B>
class Conv1d : public detail::Convolution<B> {
  using Base = detail::Convolution<B>;

 public:
  Conv1d(Scope<B> at, const Conv1dOptions& o) : Conv1d(at, o, checked_shape(at, o)) {}

  using Base::operator();
  using Base::output_rows;

  /// The outputs of a whole input of `rows`: none if it is shorter than the kernel.
  Index output_rows(Index rows) const { return this->whole_rows(rows); }

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return ctx.observe(this->name(), [&] { return this->whole(ctx, x); });
  }

 private:
  Conv1d(const Scope<B>& at, const Conv1dOptions& o, const detail::ConvShape& shape)
      : Base(at, kernel(at, o, shape), margins(o, shape.span()),
             o.padding != ConvPadding::symmetric && o.fill != ConvFill::reflect) {}

  static detail::ConvShape checked_shape(const Scope<B>& at, const Conv1dOptions& o) {
    const detail::ConvShape shape{o.in, o.out, o.kernel, o.stride, o.dilation, o.groups};
    detail::check_conv_sizes(at.prefix(), shape);
    return shape;
  }

  static detail::ConvMargins margins(const Conv1dOptions& o, Index span) {
    if (o.padding == ConvPadding::symmetric) return {span / 2, (span - 1) / 2, o.fill};
    return {o.padding == ConvPadding::causal ? std::max<Index>(span - o.stride, 0) : 0, 0, o.fill};
  }

  static detail::ConvKernel<B> kernel(const Scope<B>& at, const Conv1dOptions& o, const detail::ConvShape& shape) {
    const Index channels = o.in / o.groups;
    const Index cols = o.kernel * channels;
    const detail::ConvWeight weight(at, {o.out, channels, o.kernel}, cols, o.weight_norm);
    const auto place = [=](Index out, Index channel, Index tap) { return out * cols + tap * channels + channel; };
    return {at, shape, o.bias, [&] {
              const bool in_order = channels == 1 || o.kernel == 1;
              return in_order ? weight.read().reshaped({o.out, cols}) : weight.arranged(o.out, cols, place);
            }};
  }
};

}  // namespace lamina
