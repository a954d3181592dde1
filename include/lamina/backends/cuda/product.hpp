#pragma once

#include <array>
#include <cstddef>
#include <span>

#include <lamina/backends/cuda/detail/blas_product.hpp>
#include <lamina/backends/cuda/detail/dense_product.hpp>
#include <lamina/backends/cuda/detail/integer_product.hpp>
#include <lamina/backends/cuda/detail/tensor_product.hpp>

namespace lamina {
namespace detail::gpu {

enum class Method { few_rows, tensor_cores, blas };

inline Method method_for(const Queue& queue, const Matrix& layout, Index rows) {
  const bool fast_integers = !layout.dense() && queue.precision() == Precision::fast;
  if (fast_integers && queue.tensor_kernels() && layout.codes().bits >= 4 && rows <= kTensorRows) {
    return rows == 1 && has_integer_row_kernel(Precision::fast, layout.codes()) ? Method::few_rows
                                                                                : Method::tensor_cores;
  }
  // Expanding integers for cuBLAS moves about nine times their bytes, so more passes over them pay.
  return rows <= (fast_integers ? 16 : 8) ? Method::few_rows : Method::blas;
}

inline void few_row_products(Queue& queue, Products products, const Operand& operand, Ending ending) {
  const Matrix& layout = *products[0].weights;
  const bool has_one_row_kernel =
      operand.x.rows() == 1 && (layout.dense() || has_integer_row_kernel(queue.precision(), layout.codes()));
  const bool as_it_is = operand.in_quads() && layout.codes().source_col == nullptr && !operand.activated() &&
                        (has_one_row_kernel || !operand.normed());
  const DeviceTensor<> packed = as_it_is ? DeviceTensor<>() : pack_input<float>(queue, operand, layout);
  const FewRows work{products, as_it_is ? operand.x : packed.view(), as_it_is ? operand.norm : InputNorm<Cuda>(),
                     ending};
  (layout.dense() ? dense_products : integer_products)(queue, work);
}

inline void multiply_alike(Queue& queue, Products products, const Operand& operand, bool accumulate) {
  if (operand.x.empty()) {
    for (const Product<Cuda>& product : products) {
      if (!start_with_bias(queue, product.y, product.bias, accumulate)) map(queue, Filling{}, product.y);
    }
    return;
  }
  const Matrix& layout = *products[0].weights;
  switch (method_for(queue, layout, operand.x.rows())) {
    case Method::few_rows:
      return few_row_products(queue, products, operand, {accumulate});
    case Method::tensor_cores:
      return tensor_products(queue, products, operand, accumulate);
    case Method::blas:
      return blas_products(queue, products, operand, accumulate);
  }
}

/// Neighbours of one format share a launch.
inline void multiply(Queue& queue, std::span<const Product<Cuda>> products, const Operand& operand, bool accumulate) {
  while (!products.empty()) {
    const std::size_t most = std::min(products.size(), std::size_t{kMostProducts});
    std::size_t count = 1;
    while (count < most && products[count].weights->like(*products[0].weights)) ++count;
    multiply_alike(queue, products.first(count), operand, accumulate);
    products = products.subspan(count);
  }
}

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::MatMul op, MutableView<Cuda> y, View<Cuda> x, const Cuda::Matrix& weights,
                View<Cuda> bias) {
  const detail::gpu::Operand operand{.x = x, .keep_float32 = op.keep_float32};
  detail::gpu::multiply(cuda, std::array{Product<Cuda>{y, &weights, bias}}, operand, op.accumulate);
}

inline void run(Cuda& cuda, op::MatMulMany /*op*/, std::span<const Product<Cuda>> products, View<Cuda> x) {
  detail::gpu::multiply(cuda, products, {x}, false);
}

inline void run(Cuda& cuda, detail::NormedProducts /*op*/, std::span<const Product<Cuda>> products, View<Cuda> x,
                const detail::InputNorm<Cuda>& norm) {
  detail::gpu::multiply(cuda, products, {x, norm}, false);
}

/// The activation ends the first product if that has a few rows, and else is applied as the second's input is packed.
inline void run(Cuda& cuda, detail::AddFeedForward op, MutableView<Cuda> x, const detail::InputNorm<Cuda>& norm,
                const detail::AffineMap<Cuda>& gate, const detail::AffineMap<Cuda>& up,
                const detail::AffineMap<Cuda>& down) {
  using namespace detail::gpu;
  const Index inner = down.matrix->cols();
  const DeviceTensor<> both = cuda.scratch(x.rows(), op.gated ? 2 * inner : inner);
  const DeviceView<> first = both.slice_cols(0, inner);
  const DeviceView<> second = op.gated ? both.slice_cols(inner, inner) : DeviceView<>();
  std::array<Product<Cuda>, 2> ups{{{both, up.matrix, up.bias}}};
  if (gate) ups = {{{first, gate.matrix, gate.bias}, {second, up.matrix, up.bias}}};

  const bool pairs_up = !op.gated || (gate ? gate.matrix->like(*up.matrix) : up.matrix->can_cut_at(inner));
  Operand hidden{first};
  if (pairs_up && !both.empty() && !x.empty() && method_for(cuda, *up.matrix, x.rows()) == Method::few_rows) {
    std::array<Matrix, 2> halves;
    for (Index at = 0; op.gated && !gate && at < 2; ++at) {
      halves[at] = up.matrix->slice_rows(at * inner, inner);
      ups[at] = {at == 0 ? first : second, &halves[at],
                 up.bias.empty() ? up.bias : up.bias.slice_cols(at * inner, inner)};
    }
    few_row_products(cuda, std::span(ups).first(op.gated ? 2 : 1), {x, norm}, {false, op.function, op.gated});
  } else {
    multiply(cuda, std::span(ups).first(gate ? 2 : 1), {x, norm}, false);
    hidden = {.x = first, .function = op.function, .factor = second};
  }
  multiply(cuda, std::array{Product<Cuda>{x, down.matrix, down.bias}}, hidden, true);
}

}  // namespace lamina
