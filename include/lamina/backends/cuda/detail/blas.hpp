#pragma once

#include <algorithm>
#include <climits>
#include <concepts>
#include <cstdint>

#include <lamina/backends/cuda/detail/gemm_plan.hpp>
#include <lamina/backends/cuda/elementwise.hpp>

namespace lamina::detail::gpu {

struct GemmOptions {
  const float* bias = nullptr;  ///< On the device, one for each column of y.
  bool accumulate = false;
  bool tf32 = false;  ///< Lets the tensor cores round float32 operands to 10 bits of mantissa.
};

inline int blas_size(Index value) {
  if (value > INT_MAX) throw InputError("a size or stride of ", value, " is too large for cuBLAS");
  return static_cast<int>(value);
}

/// The largest power of two, up to 256, that divides the address of every row.
template <class T>
std::uint32_t alignment_of(const T* data, Index stride = 0) {
  const auto bits = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(data) | stride * sizeof(T) | 256);
  return bits & (~bits + 1);
}

/// The stride of a single row may be anything, but cuBLAS wants it to be no less than the row's length.
template <class T>
GemmLayout gemm_layout(const T* data, Index stride, Index cols) {
  stride = std::max({stride, cols, Index{1}});
  return {blas_size(stride), alignment_of(data, stride)};
}

template <class T>
struct CopyingRows {
  Rows<T> to;
  Rows<const T> from;

  __device__ void operator()(Index row, Index col) const { to[row][col] = from[row][col]; }
};

/// Puts the bias in y, and says whether y now holds something to add to.
inline bool start_with_bias(Queue& queue, DeviceView<> y, Input bias, bool accumulate) {
  if (bias.empty()) return accumulate;
  if (accumulate) {
    map(queue, Adding{}, y, y, bias.broadcast(y.rows()));
  } else {
    map(queue, Copying{}, y, bias.broadcast(y.rows()));
  }
  return true;
}

/// For what cuBLASLt declines: the bias goes in first, and cuBLAS's older interface, which takes any layout, adds to
/// it.
inline void gemm_unfused(Queue& queue, DeviceView<> y, const GemmShape& shape, const GemmOperands& at) {
  const Input bias = at.bias == nullptr ? Input() : Input(at.bias, 1, y.cols());
  const float beta = start_with_bias(queue, y, bias, at.beta != 0.0F) ? 1.0F : 0.0F;
  const float one = 1.0F;
  queue.call_blas([&](cublasHandle_t blas) {
    return cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, shape.outputs, shape.rows, shape.depth, &one, at.weights,
                        shape.type, shape.weights.stride, at.x, shape.type, shape.x.stride, &beta, at.y, CUDA_R_32F,
                        shape.y.stride, shape.compute, CUBLAS_GEMM_DEFAULT);
  });
}

/// y (+)= x W^T + bias with float32 sums, for T = float, Half or BFloat. W is [y.cols(), x.cols()].
template <class T>
void gemm(Queue& queue, DeviceView<> y, DeviceView<const T> x, Rows<const T> weights, const GemmOptions& options) {
  if (y.empty()) return;
  DeviceTensor<T> apart;  // cuBLAS cannot read rows that overlap.
  if (x.rows() > 1 && x.stride() < x.cols()) {
    apart = queue.scratch<T>(x.rows(), x.cols());
    for_each(queue, x.rows(), x.cols(), CopyingRows<T>{rows_of(apart), rows_of(x)});
    x = apart;
  }
  constexpr bool wide = std::same_as<T, float>;
  const GemmShape shape{.type = wide                    ? CUDA_R_32F
                                : std::same_as<T, Half> ? CUDA_R_16F
                                                        : CUDA_R_16BF,
                        .compute = wide && options.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                        .rows = blas_size(y.rows()),
                        .outputs = blas_size(y.cols()),
                        .depth = blas_size(x.cols()),
                        .y = gemm_layout(y.data(), y.stride(), y.cols()),
                        .x = gemm_layout(x.data(), x.stride(), x.cols()),
                        .weights = gemm_layout(weights.data, weights.stride, x.cols()),
                        .bias_alignment = options.bias == nullptr ? 0 : alignment_of(options.bias)};
  const GemmOperands at{y.data(), x.data(), weights.data, options.bias, options.accumulate ? 1.0F : 0.0F};
  // Epilogues load the bias 16 bytes at a time, and no preference can tell the heuristics otherwise.
  const bool plannable = shape.depth > 0 && shape.bias_alignment % 16 == 0;
  if (!plannable || !submit_planned(queue, shape, at)) gemm_unfused(queue, y, shape, at);
}

}  // namespace lamina::detail::gpu
