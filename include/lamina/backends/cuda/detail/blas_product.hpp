#pragma once

#include <algorithm>
#include <concepts>

#include <lamina/backends/cuda/detail/blas.hpp>
#include <lamina/backends/cuda/detail/gather.hpp>
#include <lamina/backends/cuda/detail/operands.hpp>
#include <lamina/backends/cuda/detail/product_job.hpp>

namespace lamina::detail::gpu {

/// The rows of a packed input or of expanded weights to hold at once: about 2 MiB for each multiprocessor.
template <class T>
Index slab_rows(const Queue& queue, Index depth) {
  return round_up(ceil_div((queue.multiprocessors() << 21) / Index{sizeof(T)}, depth), 4 * kWarp);
}

/// Weights that are not stored as T are expanded a slab at a time.
template <class T>
void multiply_slabs(Queue& queue, DeviceView<> y, DeviceView<const T> x, const Matrix& matrix, GemmOptions options) {
  if (matrix.dense() && bits_of(matrix.dtype()) == 8 * sizeof(T))
    return gemm(queue, y, x, matrix.dense_rows<T>(), options);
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
    gemm<T>(queue, y.slice_cols(first, count), x, {expanded.data(), expanded.stride()}, options);
    if (options.bias != nullptr) options.bias += count;
  }
}

template <class T>
void blas_products_in(Queue& queue, Products products, const Operand& operand, bool accumulate) {
  const Matrix& layout = *products[0].weights;
  const Input x = operand.x;
  const bool tf32 = queue.precision() == Precision::fast && !operand.keep_float32;
  const auto multiply = [&](DeviceView<const T> rows, Index first) {
    for (const Product<Cuda>& product : products) {
      const DeviceView<> y = product.y.slice_rows(first, rows.rows());
      if (!y.empty()) multiply_slabs(queue, y, rows, *product.weights, {rows_of(product.bias).data, accumulate, tf32});
    }
  };
  if constexpr (std::same_as<T, float>) {
    const bool plain = !operand.normed() && !operand.activated() && layout.codes().source_col == nullptr;
    if (plain && x.stride() >= x.cols()) return multiply(x, 0);
  }
  const Index slab = slab_rows<T>(queue, layout.depth());
  for (Index first = 0; first < x.rows(); first += slab) {
    multiply(pack_input<T>(queue, operand.slice_rows(first, std::min(slab, x.rows() - first)), layout), first);
  }
}

/// `fast` rounds the input to the type of 16-bit weights, and expands integers to BF16, which cannot overflow.
inline void blas_products(Queue& queue, Products products, const Operand& operand, bool accumulate) {
  const Matrix& layout = *products[0].weights;
  const DType fast = layout.dense() ? layout.dtype() : DType::bf16;
  visit_weight_type(queue.precision() == Precision::exact ? DType::f32 : fast,
                    [&]<class T>(T) { blas_products_in<T>(queue, products, operand, accumulate); });
}

}  // namespace lamina::detail::gpu
