#pragma once

#include <cmath>

#include <lamina/backends/cuda/elementwise.hpp>

// Pooling happens once a sequence, so a thread takes a whole column.
namespace lamina {
namespace detail::gpu {

__device__ __forceinline__ float column_max(Rows<const float> x, Index rows, Index col) {
  float top = x[0][col];
#pragma unroll 4
  for (Index row = 1; row < rows; ++row) {
    const float value = x[row][col];
    top = value > top || std::isnan(value) ? value : top;
  }
  return top;
}

struct FindingMax {
  float* y;
  Rows<const float> x;
  Index rows;

  __device__ void operator()(Index /*row*/, Index col) const { y[col] = column_max(x, rows, col); }
};

struct FindingMoments {
  float* mean;
  float* deviation;
  Rows<const float> x;
  Rows<const float> scores;
  Index rows;
  float least_variance;

  __device__ void operator()(Index /*row*/, Index col) const {
    const float top = scores.data != nullptr ? column_max(scores, rows, col) : 0.0F;
    const double origin = x[0][col];
    double total = 0.0;
    double distances = 0.0;
    double squares = 0.0;
#pragma unroll 2
    for (Index row = 0; row < rows; ++row) {
      const double weight = scores.data != nullptr ? expf(scores[row][col] - top) : 1.0F;
      const double distance = x[row][col] - origin;
      total += weight;
      distances += weight * distance;
      squares += weight * distance * distance;
    }
    const double shift = distances / total;
    const auto variance = static_cast<float>(squares / total - shift * shift);
    mean[col] = static_cast<float>(origin + shift);
    if (deviation != nullptr) deviation[col] = sqrtf(variance < least_variance ? least_variance : variance);
  }
};

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::ColumnMax /*op*/, MutableView<Cuda> y, View<Cuda> x) {
  using namespace detail::gpu;
  for_each(cuda, 1, x.cols(), FindingMax{y.data(), rows_of(x), x.rows()});
}

inline void run(Cuda& cuda, op::ColumnMoments op, MutableView<Cuda> mean, MutableView<Cuda> deviation, View<Cuda> x,
                View<Cuda> scores) {
  using namespace detail::gpu;
  for_each(
      cuda, 1, x.cols(),
      FindingMoments{mean.data(), rows_of(deviation).data, rows_of(x), rows_of(scores), x.rows(), op.least_variance});
}

}  // namespace lamina
