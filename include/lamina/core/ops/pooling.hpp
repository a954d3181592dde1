#pragma once

#include <lamina/core/detail/check.hpp>
#include <lamina/core/tensor.hpp>

namespace lamina {
namespace detail {

void check_pooled(const auto& y, const auto& x) {
  if (x.rows() == 0) throw InputError("there are no rows to pool");
  check_shape("the pooled row", y, 1, x.cols());
}

}  // namespace detail

namespace op {

/// The mean and the biased standard deviation of each column, each as one row; `deviation` may be empty. The rows
/// weigh the same, or if `scores` is not empty, by its softmax down each column.
struct ColumnMoments {
  float least_variance = 0.0F;

  template <class B>
  using Signature = void(MutableView<B> mean, MutableView<B> deviation, View<B> x, View<B> scores);

  void check(const auto& mean, const auto& deviation, const auto& x, const auto& scores) const {
    detail::check_pooled(mean, x);
    detail::check_optional_row("the deviations", deviation, x.cols());
    if (!scores.empty()) detail::check_shape("the scores of pooled rows", scores, x.rows(), x.cols());
  }
};

/// The largest of each column, as one row. A NaN wins.
struct ColumnMax {
  template <class B>
  using Signature = void(MutableView<B> y, View<B> x);
  void check(const auto& y, const auto& x) const { detail::check_pooled(y, x); }
};

}  // namespace op
}  // namespace lamina
