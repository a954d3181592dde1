#pragma once

#include <concepts>
#include <string>
#include <utility>
#include <vector>

#include <lamina/layers/norm.hpp>

namespace lamina {

/// y = weight * x / sqrt(mean(x^2) + eps), over each run of `width` channels: a row, or each of its heads.
/// Keys: `weight` [width].
template <Backend B>
  requires Supports<B, op::RmsNorm, op::AddRmsNorm>
class RMSNorm {
 public:
  RMSNorm(Scope<B> at, const NormOptions& options) : RMSNorm(at, options, detail::norm_weight(at, options.width)) {}

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return produce(ctx, x, [&](MutableView<B> y) { ctx(op::RmsNorm{eps_}, y, x, weight_); });
  }

  /// x += update, and the norm of the sum.
  Tensor<B> add_and_normalize(Context<B>& ctx, MutableView<B> x, View<B> update) const {
    return produce(ctx, x, [&](MutableView<B> y) { ctx(op::AddRmsNorm{eps_}, y, x, update, weight_); });
  }

 protected:
  RMSNorm(const Scope<B>& at, const NormOptions& options, Parameter<B> weight)
      : name_(at.name()), weight_(std::move(weight)), eps_(options.eps) {}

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

/// An RMSNorm that multiplies by 1 + weight, as Gemma's does.
template <Backend B>
class OffsetRMSNorm : public RMSNorm<B> {
 public:
  OffsetRMSNorm(Scope<B> at, const NormOptions& options) : RMSNorm<B>(at, options, raised(at, options.width)) {}

 private:
  static Parameter<B> raised(const Scope<B>& at, Index width) {
    detail::check_positive(at.prefix(), {width});
    const WeightRef weight = at.require("weight", {width}, {.deviation = 0.1F});
    return at.build_constant(width, [&] {
      std::vector<float> values = weight.read().floats();
      for (float& value : values) value += 1.0F;
      return values;
    });
  }
};

namespace detail {

template <class N, class B>
concept StockRmsNorm = std::same_as<N, OffsetRMSNorm<B>> || std::same_as<N, RMSNorm<B>>;

template <class B>
struct Fusion<RMSNorm<B>> {
  static InputNorm<B> describe(const RMSNorm<B>& norm) { return {norm.weight_, {}, norm.eps_}; }
};

template <class B>
struct Fusion<OffsetRMSNorm<B>> : Fusion<RMSNorm<B>> {};

}  // namespace detail
}  // namespace lamina
