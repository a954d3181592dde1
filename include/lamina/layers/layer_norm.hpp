#pragma once

#include <string>

#include <lamina/layers/norm.hpp>

namespace lamina {
namespace detail {

template <Backend B, class Op>
  requires Supports<B, Op>
class CentredNorm {
 public:
  CentredNorm(Scope<B> at, const NormOptions& options)
      : name_(at.name()),
        weight_(norm_weight(at, options.width)),
        bias_(at.vector("bias", options.width)),
        op_{options.eps} {}

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return ctx.observe(name_, [&] {
      Tensor<B> y = ctx.tensor(x.rows(), x.cols());
      ctx(op_, y, x, weight_, bias_);
      return y;
    });
  }

 private:
  friend struct Fusion<CentredNorm>;

  std::string name_;
  Parameter<B> weight_;
  Parameter<B> bias_;
  Op op_;
};

template <class B>
struct Fusion<CentredNorm<B, op::LayerNorm>> {
  static InputNorm<B> describe(const CentredNorm<B, op::LayerNorm>& norm) {
    return {norm.weight_, norm.bias_, norm.op_.eps, true};
  }
};

}  // namespace detail

/// y = weight * (x - mean) / sqrt(variance + eps) + bias, over each row. Keys: `weight` and `bias` [width].
template <Backend B>
using LayerNorm = detail::CentredNorm<B, op::LayerNorm>;

/// The same over each channel's whole time axis, as a GroupNorm with one channel a group.
template <Backend B>
using InstanceNorm = detail::CentredNorm<B, op::InstanceNorm>;

}  // namespace lamina
