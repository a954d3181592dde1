#pragma once

#include <array>
#include <cstddef>
#include <span>

#include <lamina/backends/cuda/blas_product.hpp>
#include <lamina/backends/cuda/dense_product.hpp>
#include <lamina/backends/cuda/integer_product.hpp>

namespace lamina {
namespace detail::gpu {

inline void multiply(Queue& queue, Products products, Input x, bool accumulate) {
  const Matrix& layout = *products[0].weights;
  if (x.empty()) {
    for (const Product<Cuda>& product : products) {
      if (!start_with_bias(queue, product.y, product.bias, accumulate)) map(queue, Filling{}, product.y);
    }
    return;
  }
  // Expanding integers for cuBLAS moves about nine times their bytes, so more passes over them pay.
  const Index few = !layout.dense() && queue.precision() == Precision::fast ? 16 : 8;
  if (x.rows() > few) return blas_products(queue, products, x, accumulate);
  DeviceTensor<> packed;
  if (!in_quads(x) || layout.codes().source_col != nullptr) x = packed = pack_input<float>(queue, x, layout);
  (layout.dense() ? dense_products : integer_products)(queue, products, x, accumulate);
}

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::MatMul op, MutableView<Cuda> y, View<Cuda> x, const Cuda::Matrix& weights,
                View<Cuda> bias) {
  detail::gpu::multiply(cuda, std::array{Product<Cuda>{y, &weights, bias}}, x, op.accumulate);
}

/// Neighbours of one format share a launch.
inline void run(Cuda& cuda, op::MatMulMany /*op*/, std::span<const Product<Cuda>> products, View<Cuda> x) {
  while (!products.empty()) {
    const std::size_t most = std::min(products.size(), std::size_t{detail::gpu::kMostProducts});
    std::size_t count = 1;
    while (count < most && products[count].weights->like(*products[0].weights)) ++count;
    detail::gpu::multiply(cuda, products.first(count), x, false);
    products = products.subspan(count);
  }
}

inline void run(Cuda& cuda, op::GatherRows op, MutableView<Cuda> y, const Cuda::Matrix& table,
                View<Cuda, TokenId> ids) {
  if (!table.dense()) detail::refuse_quantised_table();
  detail::gpu::gather(cuda, op, y, table, detail::gpu::rows_of(ids));
}

}  // namespace lamina
