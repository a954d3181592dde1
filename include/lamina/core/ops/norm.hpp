#pragma once

#include <lamina/core/detail/check.hpp>
#include <lamina/core/ops/elementwise.hpp>
#include <lamina/core/tensor.hpp>

namespace lamina {
namespace detail {

void check_norm(const auto& y, const auto& x, const auto& weight, const auto& bias) {
  check_same_shapes(y, x);
  check_shape("a norm's weight", weight, 1, x.cols());
  check_optional_row("a norm's bias", bias, x.cols());
}

}  // namespace detail

namespace op {

/// y = weight * x / sqrt(mean(x^2) + eps), over each run of as many channels as the weight has: a row, or a head.
/// In every norm, y may be x.
struct RmsNorm {
  float eps = 1e-6F;

  template <class B>
  using Signature = void(MutableView<B> y, View<B> x, View<B> weight);

  void check(const auto& y, const auto& x, const auto& weight) const {
    detail::check_same_shapes(y, x);
    detail::check_shape("a norm's weight", weight, 1, weight.cols());
    detail::check_multiple("the width of a norm's input", x.cols(), weight.cols());
  }
};

/// x += update, then y = RmsNorm(x) over whole rows.
struct AddRmsNorm {
  float eps = 1e-6F;

  template <class B>
  using Signature = void(MutableView<B> y, MutableView<B> x, View<B> update, View<B> weight);

  void check(const auto& y, const auto& x, const auto& update, const auto& weight) const {
    detail::check_same_shapes(y, x, update);
    detail::check_shape("a norm's weight", weight, 1, x.cols());
  }

  void unfused(auto& ctx, auto y, auto x, auto update, auto weight) const {
    ctx(Add{}, x, update);
    ctx(RmsNorm{eps}, y, x, weight);
  }
};

/// y = weight * (x - mean) / sqrt(variance + eps) + bias, with the mean and the biased variance of each row.
/// The bias may be empty.
struct LayerNorm {
  float eps = 1e-5F;

  template <class B>
  using Signature = void(MutableView<B> y, View<B> x, View<B> weight, View<B> bias);
  void check(const auto&... views) const { detail::check_norm(views...); }
};

/// LayerNorm's formula with the mean and variance of each column: every channel is normalised over time.
struct InstanceNorm {
  float eps = 1e-5F;

  template <class B>
  using Signature = void(MutableView<B> y, View<B> x, View<B> weight, View<B> bias);
  void check(const auto&... views) const { detail::check_norm(views...); }
};

}  // namespace op
}  // namespace lamina
