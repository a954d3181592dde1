#pragma once

#include <string>

#include <lamina/layers/norm.hpp>

namespace lamina {

/// y = weight * x / sqrt(mean(x^2) + eps), over each run of `width` channels: a row, or each of its heads.
/// Keys: `weight` [width].
template <Backend B>
  requires Supports<B, op::RmsNorm, op::AddRmsNorm>
class RMSNorm {
 public:
  RMSNorm(Scope<B> at, const NormOptions& options)
      : name_(at.name()), weight_(detail::norm_weight(at, options.width)), eps_(options.eps) {}

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return produce(ctx, x, [&](MutableView<B> y) { ctx(op::RmsNorm{eps_}, y, x, weight_); });
  }

  /// x += update, and the norm of the sum.
  Tensor<B> add_and_normalize(Context<B>& ctx, MutableView<B> x, View<B> update) const {
    return produce(ctx, x, [&](MutableView<B> y) { ctx(op::AddRmsNorm{eps_}, y, x, update, weight_); });
  }

 private:
  friend struct detail::Fusion<RMSNorm>;

  Tensor<B> produce(Context<B>& ctx, View<B> x, auto fill) const {
    return ctx.observe(name_, [&] {
      Tensor<B> y = ctx.tensor(x.rows(), x.cols());
      fill(y);
      return y;
    });
  }

  std::string name_;
  Parameter<B> weight_;
  float eps_;
};

template <class B>
struct detail::Fusion<RMSNorm<B>> {
  static InputNorm<B> describe(const RMSNorm<B>& norm) { return {norm.weight_, {}, norm.eps_}; }
};

}  // namespace lamina
