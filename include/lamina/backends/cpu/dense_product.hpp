#pragma once

#include <algorithm>

#include <lamina/backends/cpu/product_tasks.hpp>

namespace lamina::detail::cpu {

// A few rows: bound by memory. Four distant runs of weights are read at once, to keep more requests in flight.

inline constexpr int kStreams = 4;

/// sums[row][stream * distance] = x[row] . weights[stream]
template <int Rows, class T>
void dot_streams(const T* const (&weights)[kStreams], Strided<const float> x, Index cols, Strided<float> sums,
                 Index distance) {
  Floats partial[Rows][kStreams];
  LAMINA_UNROLL
  for (auto& row : partial) {
    LAMINA_UNROLL
    for (Floats& sum : row) sum = Floats(0.0F);
  }
  const auto add = [&](Index at, Index count) __attribute__((always_inline)) {
    LAMINA_UNROLL
    for (int stream = 0; stream < kStreams; ++stream) {
      const Floats w = load(weights[stream] + at, count);
      LAMINA_UNROLL
      for (int row = 0; row < Rows; ++row) {
        partial[row][stream] = xsimd::fma(w, load(x[row] + at, count), partial[row][stream]);
      }
    }
  };
  constexpr Index line = kCacheLine / sizeof(T);
  Index at = 0;
  for (; at + line <= cols; at += line) {
    LAMINA_UNROLL
    for (const T* stream : weights) prefetch(stream + at, kReadAhead);
    LAMINA_UNROLL
    for (Index part = 0; part < line; part += kLanes) add(at + part, kLanes);
  }
  for (; at < cols; at += kLanes) add(at, cols - at);
  LAMINA_UNROLL
  for (int row = 0; row < Rows; ++row) {
    LAMINA_UNROLL
    for (int stream = 0; stream < kStreams; ++stream) {
      sums[row][stream * distance] = sum_of(partial[row][stream]);
    }
  }
}

template <class T>
void stream_share(const Share& share, Strided<const T> weights, HostInput x, Strided<float> sums) {
  const Index distance = ceil_div(share.outputs, kStreams);
  for (Index output = 0; output < distance; ++output) {
    const T* streams[kStreams];
    for (int stream = 0; stream < kStreams; ++stream) {
      streams[stream] = weights[share.first_output + std::min(output + stream * distance, share.outputs - 1)];
    }
    for (Index row = 0; row < x.rows(); row += 3) {
      const Index left = x.rows() - row;
      const auto dot = left == 1 ? dot_streams<1, T> : left == 2 ? dot_streams<2, T> : dot_streams<3, T>;
      dot(streams, {x.row(row).data(), x.stride()}, x.cols(), {sums[row] + output, sums.stride}, distance);
    }
  }
  for (Index row = 0; row < x.rows(); ++row) share.finish_row(row, sums[row]);
}

inline void multiply_dense_few(Cpu& cpu, const Products& products) {
  const HostInput x = products.x;
  const Index row_bytes = products.each[0].weights->bytes() / products.each[0].weights->rows();
  const bool small = products.outputs() * x.size() < 32768;
  const Index outputs =
      small ? round_up(products.outputs(), 16) : share_outputs(cpu, products.outputs(), 16, kStreamBytes / row_bytes);
  const HostTensor<> sums = scratch(cpu, cpu.threads().size(), x.rows() * outputs);
  for_each_share(cpu, products, 0, x.rows(), outputs, [&](const Share& share, int thread) {
    share.product.weights->visit_dense(
        [&](auto weights) { stream_share(share, weights, x, {sums.row(thread).data(), outputs}); });
  });
}

// Many rows: bound by arithmetic. The input is transposed into panels of two vectors of rows, and the weights are the
// broadcast operand, so they need only widening, a few rows at a time, and never a packed copy.

inline constexpr Index kPanelRows = 2 * kLanes;
inline constexpr Index kDepth = 256;
inline constexpr Index kTileOutputs = 96;
inline constexpr Index kSumStride = kShareRows + 16;

/// panel[k][r] = x[r][k], with zeros for rows that x lacks.
inline void pack_panel(HostInput x, float* panel) {
  if (x.rows() < kPanelRows) std::fill_n(panel, x.cols() * kPanelRows, 0.0F);
  for (Index col = 0; col < x.cols(); col += 64) {
    transpose(x.data() + col, x.stride(), x.rows(), std::min<Index>(64, x.cols() - col), panel + col * kPanelRows,
              kPanelRows);
  }
}

/// Widens a tile of weights, repeating the share's last row where it runs out, and prefetches the next tile.
template <class T>
void widen_tile(const Share& share, Strided<const T> weights, Index output, Index col, Index depth, float* tile) {
  const bool last = output + kTileRows >= share.outputs;
  const Index next = (last ? kDepth - output * weights.stride : kTileRows * weights.stride) * Index{sizeof(T)};
  for (Index row = 0; row < kTileRows; ++row) {
    const T* from = weights[share.first_output + std::min(output + row, share.outputs - 1)] + col;
    prefetch(from, next, kDepth * sizeof(T) + kCacheLine);
    for_each_vector(depth, [&](Index at, Index count) { store(tile + row * kDepth + at, load(from + at, count)); });
  }
}

/// `panels` holds the share's rows; `sums` is [kTileOutputs, kSumStride].
inline void tile_share(const Share& share, Strided<const float> panels, Strided<float> sums) {
  const Index cols = share.product.weights->cols();
  alignas(kCacheLine) float tile[std::max(kTileRows * kDepth, 4 * kTileOutputs)];
  for (Index col = 0; col < cols; col += kDepth) {
    const Index depth = std::min(kDepth, cols - col);
    for (Index output = 0; output < share.outputs; output += kTileRows) {
      share.product.weights->visit_dense([&](auto weights) { widen_tile(share, weights, output, col, depth, tile); });
      for (Index row = 0; row < share.rows; row += kPanelRows) {
        multiply_tile<kTileRows, 2, float>({sums[output] + row, kSumStride}, col == 0, {tile, kDepth},
                                           {panels[row / kPanelRows] + col * kPanelRows, kPanelRows}, depth);
      }
    }
  }
  for (Index row = 0; row < share.rows; row += 4) {
    transpose(sums.data + row, kSumStride, share.outputs, 4, tile, kTileOutputs);
    for (Index at = 0; at < std::min<Index>(4, share.rows - row); ++at)
      share.finish_row(row + at, tile + at * kTileOutputs);
  }
}

inline void multiply_dense_many(Cpu& cpu, const Products& products) {
  const HostInput x = products.x;
  const Index slab = std::min(slab_rows(x.cols()), x.rows());
  // One line more a panel, or the panels' slices would compete for the same cache sets.
  const HostTensor<> panels = scratch(cpu, ceil_div(slab, kPanelRows), x.cols() * kPanelRows + 16);
  const HostTensor<> sums = scratch(cpu, cpu.threads().size(), kTileOutputs * kSumStride);
  const Index outputs = share_outputs(cpu, products.outputs() * ceil_div(slab, kShareRows), kTileRows, kTileOutputs);
  for (Index first = 0; first < x.rows(); first += slab) {
    const Index rows = std::min(slab, x.rows() - first);
    for_each_row(cpu, ceil_div(rows, kPanelRows), panels.cols(), [&](Index panel) {
      const Index row = panel * kPanelRows;
      pack_panel(x.slice_rows(first + row, std::min(kPanelRows, rows - row)), panels.row(panel).data());
    });
    for_each_share(cpu, products, first, rows, outputs, [&](const Share& share, int thread) {
      tile_share(share, {panels.row((share.first_row - first) / kPanelRows).data(), panels.stride()},
                 {sums.row(thread).data(), kSumStride});
    });
  }
}

inline void multiply_dense(Cpu& cpu, const Products& products) {
  if (products.x.rows() <= kPanelRows * 3 / 4) return multiply_dense_few(cpu, products);
  multiply_dense_many(cpu, products);
}

}  // namespace lamina::detail::cpu
