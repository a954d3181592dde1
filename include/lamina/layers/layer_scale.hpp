#pragma once

#include <string>

#include <lamina/layers/projection.hpp>

namespace lamina {

/// Multiplies each channel by a learned factor. Keys: `scale` [width].
template <Backend B>
  requires Supports<B, op::Gate>
class LayerScale {
 public:
  LayerScale(Scope<B> at, Index width)
      : name_(at.name()), scale_(at.vector("scale", width, {.mean = 0.2F, .deviation = 0.05F})) {}

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return ctx.observe(name_, [&] {
      Tensor<B> y = ctx.tensor(x.rows(), x.cols());
      ctx(op::Gate{}, y, scale_.broadcast(x.rows()), x);
      return y;
    });
  }

 private:
  std::string name_;
  Parameter<B> scale_;
};

}  // namespace lamina
