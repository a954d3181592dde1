#pragma once

#include <cmath>
#include <cstdint>

#include <lamina/backends/cuda/elementwise.hpp>

// Brings inputs and weights into the form that a product wants.
namespace lamina::detail::gpu {

template <class T>
struct Packing {
  Rows<T> to;
  Rows<const float> x;
  Index cols;
  const std::int32_t* source_col;

  __device__ __forceinline__ void operator()(Index row, Index quad) const {
    Pack<T, 4> values;
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      const Index col = source_col != nullptr ? source_col[4 * quad + at] : 4 * quad + at;
      values.at[at] = narrow<T>(col >= 0 && col < cols ? x[row][col] : 0.0F);
    }
    store(to[row] + 4 * quad, values);
  }
};

/// x as T, with the order and the padding of the matrix's columns.
template <class T>
DeviceTensor<T> pack_input(Queue& queue, Input x, const Matrix& matrix) {
  DeviceTensor<T> packed = queue.scratch<T>(x.rows(), matrix.depth());
  const Packing<T> packing{rows_of(packed), rows_of(x), x.cols(), matrix.codes().source_col};
  for_each(queue, packed.rows(), packed.cols() / 4, packing);
  return packed;
}

template <class T>
struct Gathering {
  op::GatherRows op;
  Rows<float> y;
  Rows<const T> table;
  Index entries;
  Rows<const TokenId> ids;

  __device__ __forceinline__ void operator()(Index row, Index col) const {
    const Index id = (ids.data != nullptr ? *ids[row] : row) + op.offset;
    const float value = id >= 0 && id < entries ? widen(table[id][col]) : NAN;
    y[row][col] = op.accumulate ? y[row][col] + value : value;
  }
};

/// Without ids, the rows from the offset on.
inline void gather(Queue& queue, op::GatherRows op, DeviceView<> y, const Matrix& table, Rows<const TokenId> ids) {
  visit_weight_type(table.dtype(), [&]<class T>(T) {
    for_each(queue, y.rows(), y.cols(), Gathering<T>{op, rows_of(y), table.dense_rows<T>(), table.rows(), ids});
  });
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
      weights[turn][at / kPerStore].at[at % kPerStore] = narrow<T>(scale * level);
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
