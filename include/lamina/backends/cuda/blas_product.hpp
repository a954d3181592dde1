#pragma once

#include <algorithm>
#include <climits>
#include <concepts>

#include <lamina/backends/cuda/operands.hpp>
#include <lamina/backends/cuda/product_job.hpp>

namespace lamina::detail::gpu {

/// y = x W^T + beta y, with float32 sums. To cuBLAS, which is column-major, that is y^T = W x^T.
template <class T>
void gemm(Queue& queue, DeviceView<> y, DeviceView<const T> x, Rows<const T> weights, float beta) {
  constexpr cudaDataType type = std::same_as<T, float> ? CUDA_R_32F : std::same_as<T, Half> ? CUDA_R_16F : CUDA_R_16BF;
  const auto size = [](Index value) {
    if (value > INT_MAX) throw InputError("a size or stride of ", value, " is too large for cuBLAS");
    return static_cast<int>(value);
  };
  const auto leading = [&](const auto& view) { return size(std::max(view.stride(), view.cols())); };
  const float one = 1.0F;
  queue.call_blas([&](cublasHandle_t blas) {
    return cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, size(y.cols()), size(y.rows()), size(x.cols()), &one,
                        weights.data, type, size(weights.stride), x.data(), type, leading(x), &beta, y.data(),
                        CUDA_R_32F, leading(y), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  });
}

/// The rows of a packed input or of expanded weights to hold at once: about a megabyte for each multiprocessor.
template <class T>
Index slab_rows(const Queue& queue, Index depth) {
  return round_up(ceil_div((queue.multiprocessors() << 20) / Index{sizeof(T)}, depth), 4 * kWarp);
}

/// Weights that are not stored as T are expanded a slab at a time.
template <class T>
void multiply_slabs(Queue& queue, DeviceView<> y, DeviceView<const T> x, const Matrix& matrix, float beta) {
  if (matrix.dense() && bits_of(matrix.dtype()) == 8 * sizeof(T))
    return gemm(queue, y, x, matrix.dense_rows<T>(), beta);
  const Index slab = std::min(slab_rows<T>(queue, matrix.depth()), round_up(matrix.rows(), kWarp));
  const DeviceTensor<T> expanded = queue.scratch<T>(slab, matrix.depth());
  for (Index first = 0; first < matrix.rows(); first += slab) {
    const Index count = std::min(slab, matrix.rows() - first);
    if constexpr (std::same_as<T, float>) {
      if (matrix.dense()) gather(queue, {.offset = first}, expanded.slice_rows(0, count), matrix, {});
    }
    if constexpr (!std::same_as<T, Half>) {
      if (!matrix.dense()) expand(queue, expanded.slice_rows(0, round_up(count, kWarp)), matrix.codes(), first);
    }
    gemm<T>(queue, y.slice_cols(first, count), x, {expanded.data(), expanded.stride()}, beta);
  }
}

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

template <class T>
void blas_products_in(Queue& queue, Products products, Input x, bool accumulate) {
  const Matrix& layout = *products[0].weights;
  const auto multiply = [&](DeviceView<const T> rows, Index first) {
    for (const Product<Cuda>& product : products) {
      const DeviceView<> y = product.y.slice_rows(first, rows.rows());
      if (y.empty()) continue;
      multiply_slabs(queue, y, rows, *product.weights,
                     start_with_bias(queue, y, product.bias, accumulate) ? 1.0F : 0.0F);
    }
  };
  if constexpr (std::same_as<T, float>) {
    if (x.stride() >= x.cols() && layout.codes().source_col == nullptr) return multiply(x, 0);
  }
  const Index slab = slab_rows<T>(queue, layout.depth());
  for (Index first = 0; first < x.rows(); first += slab) {
    multiply(pack_input<T>(queue, x.slice_rows(first, std::min(slab, x.rows() - first)), layout), first);
  }
}

/// `fast` rounds the input to the type of 16-bit weights, and expands integers to BF16, which cannot overflow.
inline void blas_products(Queue& queue, Products products, Input x, bool accumulate) {
  const Matrix& layout = *products[0].weights;
  const DType fast = layout.dense() ? layout.dtype() : DType::bf16;
  visit_weight_type(queue.precision() == Precision::exact ? DType::f32 : fast,
                    [&]<class T>(T) { blas_products_in<T>(queue, products, x, accumulate); });
}

}  // namespace lamina::detail::gpu
