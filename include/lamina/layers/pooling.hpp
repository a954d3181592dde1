#pragma once

#include <cmath>
#include <span>

#include <lamina/core/context.hpp>

namespace lamina {

/// How the rows of a sequence become one.
enum class Pooling { first, last, mean, max };

/// A row for each sequence. x holds one after the other, as for Stack::encode.
template <Backend B>
  requires Supports<B, op::Copy, op::ColumnMoments, op::ColumnMax>
Tensor<B> pool_rows(Context<B>& ctx, View<B> x, std::span<const Index> lengths, Pooling pooling) {
  Tensor<B> y = ctx.tensor(std::ssize(lengths), x.cols());
  Index first = 0;
  for (Index at = 0; at < y.rows(); first += lengths[at++]) {
    const View<B> rows = x.slice_rows(first, lengths[at]);
    const MutableView<B> pooled = y.slice_rows(at, 1);
    if (pooling == Pooling::mean) {
      ctx(op::ColumnMoments{}, pooled, MutableView<B>(), rows, View<B>());
    } else if (pooling == Pooling::max) {
      ctx(op::ColumnMax{}, pooled, rows);
    } else {
      ctx(op::Copy{}, pooled, rows.slice_rows(pooling == Pooling::first ? 0 : rows.rows() - 1, 1));
    }
  }
  detail::check_shape("the rows of the pooled sequences", x, first, x.cols());
  return y;
}

/// Gives each row of x an L2 norm of 1, in place. A row of zeros stays.
template <Backend B>
  requires Supports<B, op::Fill, op::RmsNorm>
void l2_normalize(Context<B>& ctx, MutableView<B> x) {
  const auto width = static_cast<float>(x.cols());
  const Tensor<B> weight = ctx.tensor(1, x.cols());
  ctx(op::Fill{1.0F / std::sqrt(width)}, weight);
  ctx(op::RmsNorm{1e-24F / width}, x, x, weight);
}

}  // namespace lamina
