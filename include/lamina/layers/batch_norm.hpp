#pragma once

#include <cmath>
#include <string>
#include <vector>

#include <lamina/layers/norm.hpp>

namespace lamina {

/// y = weight * (x - running_mean) / sqrt(running_var + eps) + bias, as a trained BatchNorm1d gives it. Keys: those
/// four, each [width]; `num_batches_tracked` is ignored.
template <Backend B>
  requires Supports<B, op::Copy, op::MultiplyAdd>
class BatchNorm {
 public:
  BatchNorm(Scope<B> at, const NormOptions& o) : name_(at.name()) {
    detail::check_positive(at.prefix(), {o.width});
    at.ignore("num_batches_tracked");
    const WeightSpec near_one{.mean = 1.0F, .deviation = 0.1F};
    const WeightRef weight = at.require("weight", {o.width}, near_one);
    const WeightRef bias = at.require("bias", {o.width});
    const WeightRef mean = at.require("running_mean", {o.width});
    const WeightRef variance = at.require("running_var", {o.width}, near_one);
    folded_ = at.build_constant(o.width, [&] {
      const std::vector<std::vector<float>> stored{weight.read().floats(), bias.read().floats(), mean.read().floats(),
                                                   variance.read().floats()};
      std::vector<float> folded(2 * o.width);
      for (Index channel = 0; channel < o.width; ++channel) {
        folded[channel] = stored[0][channel] / std::sqrt(stored[3][channel] + o.eps);
        folded[o.width + channel] = stored[1][channel] - stored[2][channel] * folded[channel];
      }
      return folded;
    });
  }

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return ctx.observe(name_, [&] {
      Tensor<B> y = ctx.copy(folded_.slice_rows(1, 1).broadcast(x.rows()));
      ctx(op::MultiplyAdd{}, y, x, folded_.slice_rows(0, 1).broadcast(x.rows()));
      return y;
    });
  }

 private:
  std::string name_;
  Parameter<B> folded_;  // A row of factors, and one of shifts.
};

}  // namespace lamina
