#pragma once

#include <algorithm>
#include <span>

#include <lamina/backends/cuda/backend.hpp>

namespace lamina::detail::gpu {

/// At most kMostProducts products of one input, whose matrices are all `like` each other.
using Products = std::span<const Product<Cuda>>;
inline constexpr int kMostProducts = 3;

/// One product of a launch.
template <class Weights>
struct ProductPart {
  Weights weights;
  Rows<float> y;
  const float* bias = nullptr;
  Index outputs = 0;
};

/// Products of a few rows, Count at a time; a Count of 1 stands for a single row.
/// Grid x is [tile of outputs, pass over the weights], and grid y is the product.
template <class Weights, int Count>
struct ProductJob {
  ProductPart<Weights> parts[kMostProducts];
  Rows<const float> x;  ///< In quads, and in the order of the weights' columns.
  int rows = 0;
  int cols = 0;
  int passes = 0;
  bool accumulate = false;

  ProductJob(Products products, Input input, bool add, auto weights_of)
      : x(rows_of(input)),
        rows(static_cast<int>(input.rows())),
        cols(static_cast<int>(input.cols())),
        passes(static_cast<int>(ceil_div(rows, Count))),
        accumulate(add) {
    for (std::size_t at = 0; at < products.size(); ++at) {
      const Product<Cuda>& product = products[at];
      parts[at] = {weights_of(*product.weights), rows_of(product.y), rows_of(product.bias).data, product.y.cols()};
    }
  }

  Extent grid(Products products, Index outputs_a_block) const {
    Index most = 0;
    for (const auto& part : parts) most = std::max(most, part.outputs);
    return {ceil_div(most, outputs_a_block) * passes, std::ssize(products)};
  }

  __device__ __forceinline__ int tile() const { return Count == 1 ? block_index() : block_index() / passes; }
  __device__ __forceinline__ int first_row() const { return Count == 1 ? 0 : block_index() % passes * Count; }

  /// Rows count from the pass's first. Past the last column there are zeros, and past the last row that row again.
  __device__ __forceinline__ Quad input(int row, int col) const {
    return col < cols ? load<4>(x[Count == 1 ? 0 : min(first_row() + row, rows - 1)] + col) : Quad{};
  }

  __device__ __forceinline__ void write(const ProductPart<Weights>& part, int row, Index output, float sum) const {
    row += first_row();
    if (row >= rows || output >= part.outputs) return;
    if (part.bias != nullptr) sum += part.bias[output];
    part.y[row][output] = accumulate ? part.y[row][output] + sum : sum;
  }
};

}  // namespace lamina::detail::gpu
