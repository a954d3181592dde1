#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <lamina/backends/cuda/elementwise.hpp>
#include <lamina/backends/cuda/norm.hpp>

// Brings inputs and weights into the form that a product wants.
namespace lamina::detail::gpu {

/// The input of a product, with what has yet to be applied to it: a norm, or else function(x) * factor.
struct Operand {
  Input x;
  InputNorm<Cuda> norm;
  Activation function = Activation::identity;
  Input factor;  ///< Empty for 1.
  bool keep_float32 = false;

  bool normed() const { return !norm.weight.empty(); }
  bool activated() const { return function != Activation::identity || !factor.empty(); }
  bool in_quads() const { return gpu::in_quads(x, factor, norm.weight, norm.bias); }

  Operand slice_rows(Index first, Index count) const {
    return {x.slice_rows(first, count), norm, function, factor.empty() ? factor : factor.slice_rows(first, count),
            keep_float32};
  }
};

/// The column scales of up to three matrices, each of which gets a copy of the packed input; none for one plain copy.
struct InputScales {
  const float* of_copy[3] = {};
  int copies = 0;
};

/// Eight columns at a time.
template <class T>
struct Packing {
  Rows<T> to;
  Rows<const float> x;
  Rows<const float> factor;
  Activation function;
  int cols;
  const std::int32_t* source_col;
  bool quads;
  Index rows;  ///< Of each copy.
  InputScales scales;

  __device__ __forceinline__ void operator()(Index to_row, Index eight) const {
    const int copy = (to_row >= rows ? 1 : 0) + (to_row >= 2 * rows ? 1 : 0);
    const Index row = to_row - copy * rows;
    const float* column_scales = copy == 0 ? scales.of_copy[0] : copy == 1 ? scales.of_copy[1] : scales.of_copy[2];
    const int first = 8 * static_cast<int>(eight);
    const int factor_cols = factor.data != nullptr ? cols : 0;
    Quad values[4];  // Of x, and then of the factor.
    unsigned present = (1U << min(max(cols - first, 0), 8)) - 1;
    if (source_col == nullptr) {
      load_quads(values, quads, [&](int at) {
        return QuadSource{at < 2 ? x[row] : factor[row], first + at % 2 * 4, at < 2 ? cols : factor_cols};
      });
    } else {
      present = 0;
#pragma unroll
      for (int at = 0; at < 8; ++at) {
        const int col = source_col[first + at];
        present |= col >= 0 ? 1U << at : 0;
        values[at / 4].at[at % 4] = x[row][max(col, 0)];
        values[2 + at / 4].at[at % 4] = factor_cols != 0 ? factor[row][max(col, 0)] : 0.0F;
      }
    }
    constexpr int kPerStore = 4 * kPerWord<T>;
    Pack<T, kPerStore> packed[8 / kPerStore];
#pragma unroll
    for (int at = 0; at < 8; ++at) {
      const float value = activate(function, values[at / 4].at[at % 4]) *
                          (factor_cols != 0 ? values[2 + at / 4].at[at % 4] : 1.0F) *
                          (column_scales != nullptr ? column_scales[first + at] : 1.0F);
      packed[at / kPerStore].at[at % kPerStore] = narrow<T>((present >> at & 1) != 0 ? value : 0.0F);
    }
#pragma unroll
    for (int at = 0; at < 8 / kPerStore; ++at) store(to[to_row] + first + at * kPerStore, packed[at]);
  }
};

/// The operand's values as T, with the order and the padding of the matrix's columns.
template <class T>
DeviceTensor<T> pack_input(Queue& queue, const Operand& operand, const Matrix& matrix, const InputScales& scales = {}) {
  const Input x = operand.x;
  const std::int32_t* source_col = matrix.codes().source_col;
  const bool quads = operand.in_quads() && source_col == nullptr;
  if (operand.normed() && !(quads && x.cols() == matrix.depth() && scales.copies == 0)) {
    const DeviceTensor<> normed = queue.scratch(x.rows(), x.cols());
    normalize(queue, normed, x, operand.norm);
    return pack_input<T>(queue, {normed}, matrix, scales);
  }
  DeviceTensor<T> packed = queue.scratch<T>(std::max(scales.copies, 1) * x.rows(), matrix.depth());
  if (operand.normed()) {
    normalize_by<4>(queue, norm_job(packed.view(), x, operand.norm), x.rows());
  } else {
    const Packing<T> packing{rows_of(packed),
                             rows_of(x),
                             rows_of(operand.factor),
                             operand.function,
                             static_cast<int>(x.cols()),
                             source_col,
                             quads,
                             x.rows(),
                             scales};
    for_each(queue, packed.rows(), packed.cols() / 8, packing);
  }
  return packed;
}

/// A block expands one step of one tile. Sixteen threads write the step of an output, so that stores are whole lines.
template <int Bits, class T>
__global__ void __launch_bounds__(128) expand_kernel(Rows<T> to, Codes codes, Index first_tile) {
  const int step = block_index() % codes.steps;
  const Index tile = block_index() / codes.steps;
  const int col = thread_index() % 16 * 8;
  const int block = col / Codes::kBlock;
  const Index first_cell = codes.cell(first_tile + tile, step, 0);
  constexpr int kPerStore = 4 * kPerWord<T>;
  const Quad ones{{1.0F, 1.0F, 1.0F, 1.0F}};
  const Quad column_scales[2] = {times_column_scales(ones, codes.column_scales, step * Codes::kStep + col),
                                 times_column_scales(ones, codes.column_scales, step * Codes::kStep + col + 4)};
  Pack<T, kPerStore> weights[4][8 / kPerStore];
#pragma unroll
  for (int turn = 0; turn < 4; ++turn) {
    const int lane = turn * 8 + thread_index() / 16;
    const auto* words = reinterpret_cast<const unsigned*>(codes.words + first_cell * Bits + lane);
    const auto word = [&](int at) { return words[(block * Bits + at) / 4 * 4 * kWarp + (block * Bits + at) % 4]; };
    const Index group = (first_cell + lane) * codes.scales_per_cell + (codes.scales_per_cell == 1 ? 0 : block);
    const float scale = codes.half_scales ? widen(static_cast<const Half*>(codes.scales)[group])
                                          : static_cast<const float*>(codes.scales)[group];
    const int zero = (codes.zeros != nullptr ? codes.zeros[group] : codes.zero) - kCodeOffset<Bits>;
    const int first_quad = thread_index() % 4 * 2;
    const int quads[2] = {code_quad<Bits>(word, first_quad), code_quad<Bits>(word, first_quad + 1)};
#pragma unroll
    for (int at = 0; at < 8; ++at) {
      const auto level = static_cast<float>(signed_byte(quads[at / 4], at % 4) - zero);
      weights[turn][at / kPerStore].at[at % kPerStore] = narrow<T>(scale * level * column_scales[at / 4].at[at % 4]);
    }
  }
  await_earlier_kernels();
#pragma unroll
  for (int turn = 0; turn < 4; ++turn) {
    T* row = to[tile * kWarp + turn * 8 + thread_index() / 16] + step * Codes::kStep + col;
#pragma unroll
    for (int at = 0; at < 8 / kPerStore; ++at) store(row + at * kPerStore, weights[turn][at]);
  }
}

/// Fills `to`, which is whole tiles, with the weights from output `first` on.
template <class T>
void expand(Queue& queue, DeviceView<T> to, const Codes& codes, Index first) {
  visit_bits(codes.bits, [&](auto bits) {
    queue.launch_early(expand_kernel<decltype(bits)::value, T>, {to.rows() / kWarp * codes.steps}, {128}, rows_of(to),
                       codes, first / kWarp);
  });
}

}  // namespace lamina::detail::gpu
