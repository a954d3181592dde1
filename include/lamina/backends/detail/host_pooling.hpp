#pragma once

#include <algorithm>
#include <cmath>

#include <lamina/backends/detail/host.hpp>
#include <lamina/core/detail/finite.hpp>

// Pooling happens once a sequence, so the host backends share these loops.
namespace lamina::detail {

inline void run(HostBackend& /*host*/, op::ColumnMax /*op*/, HostView<> y, HostInput x) {
  std::ranges::copy(x.row(0), y.data());
  for (Index row = 1; row < x.rows(); ++row) {
    std::ranges::transform(x.row(row), y.row(0), y.data(), [](float a, float b) { return a > b || is_nan(a) ? a : b; });
  }
}

inline void run(HostBackend& host, op::ColumnMoments op, HostView<> mean, HostView<> deviation, HostInput x,
                HostInput scores) {
  const HostTensor<> tops(scores.empty() ? 0 : 1, x.cols(), host.pool());
  if (!scores.empty()) run(host, op::ColumnMax{}, tops, scores);
  // Of the weights, and of the weighted distances from the first row and their squares.
  const HostTensor<double> sums(3, x.cols(), host.pool());
  std::ranges::fill(sums.span(), 0.0);
  for (Index row = 0; row < x.rows(); ++row) {
    for (Index col = 0; col < x.cols(); ++col) {
      const double weight = scores.empty() ? 1.0F : std::exp(scores.row(row)[col] - tops.data()[col]);
      const double distance = double{x.row(row)[col]} - x.data()[col];
      sums.row(0)[col] += weight;
      sums.row(1)[col] += weight * distance;
      sums.row(2)[col] += weight * distance * distance;
    }
  }
  for (Index col = 0; col < x.cols(); ++col) {
    const double shift = sums.row(1)[col] / sums.row(0)[col];
    const double variance = sums.row(2)[col] / sums.row(0)[col] - shift * shift;
    mean.data()[col] = static_cast<float>(x.data()[col] + shift);
    if (!deviation.empty())
      deviation.data()[col] = std::sqrt(std::max(static_cast<float>(variance), op.least_variance));
  }
}

}  // namespace lamina::detail
