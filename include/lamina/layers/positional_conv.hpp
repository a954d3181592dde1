#pragma once

#include <string>

#include <lamina/layers/conv1d.hpp>

namespace lamina {

/// The sizes of a PositionalConv.
struct PositionalConvOptions {
  Index width = 0;
  Index kernel = 128;
  Index groups = 16;
  Activation activation = Activation::gelu;
};

/// y = activation(conv(x)), of the same length, to be added to x. Keys: `conv`, weight-normed for each tap.
template <Backend B>
  requires Supports<B, op::Activate>
class PositionalConv {
 public:
  PositionalConv(Scope<B> at, const PositionalConvOptions& o)
      : name_(at.name()),
        conv_(at / "conv", {.in = o.width,
                            .out = o.width,
                            .kernel = o.kernel,
                            .groups = o.groups,
                            .padding = ConvPadding::symmetric,
                            .bias = true,
                            .weight_norm = WeightNorm::per_tap}),
        activate_{o.activation} {}

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return ctx.observe(name_, [&] {
      Tensor<B> y = conv_(ctx, x);
      ctx(activate_, y, y);
      return y;
    });
  }

 private:
  std::string name_;
  Conv1d<B> conv_;
  op::Activate activate_;
};

}  // namespace lamina
