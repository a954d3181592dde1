#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstring>

#include <lamina/backends/cpu/detail/kernels/product_tasks.hpp>

// Dense weights times many rows: bound by arithmetic. The input is transposed into panels of two vectors of rows, and
// the weights are the broadcast operand, so they need only widening, a few rows at a time, and never a packed copy.
// `Lanes` says what a 32-bit word of either operand holds: SingleFloats, or BFloatPairs for BF16 weights.
namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr Index kPanelRows = 2 * kLanes;
inline constexpr Index kDepth = 384;
inline constexpr Index kTileOutputs = 192;
inline constexpr Index kDenseShareRows = kShareRows / 2;  // So that panels of this depth stay in the L2 cache.
inline constexpr Index kSumStride = kDenseShareRows + 16;

template <class Lanes>
inline constexpr Index kColsPerWord = std::same_as<Lanes, SingleFloats> ? 1 : 2;

/// panel[k][r] = word k of x[r], with zeros for rows that x lacks.
template <class Lanes>
void pack_panel(HostInput x, float* panel) {
  constexpr Index run = 64;
  const Index words = x.cols() / kColsPerWord<Lanes>;
  if (x.rows() < kPanelRows) std::fill_n(panel, words * kPanelRows, 0.0F);
  for (Index word = 0; word < words; word += run) {
    const Index count = std::min(run, words - word);
    if constexpr (std::same_as<Lanes, SingleFloats>) {
      transpose(x.data() + word, x.stride(), x.rows(), count, panel + word * kPanelRows, kPanelRows);
    } else {
      float pairs[kPanelRows * run];
      for (Index row = 0; row < x.rows(); ++row) {
        for_each_vector(count, [&](Index at, Index left) {
          const float* from = x.row(row).data() + 2 * (word + at);
          const Floats second = 2 * left > kLanes ? load(from + kLanes, 2 * left - kLanes) : Floats(0.0F);
          store(pairs + row * run + at, Lanes::round(load(from, 2 * left), second));
        });
      }
      transpose(pairs, run, x.rows(), count, panel + word * kPanelRows, kPanelRows);
    }
  }
}

/// Prefetches a tile of weights during a product, a line for each word of depth. All at once they would stall it.
struct TileAhead {
  const void* first;
  Index row_bytes;
  Index word_bytes;
  Index word = 0;

  void operator()(const float* /*panel*/) {
    prefetch(first, (word & (std::bit_ceil(unsigned{kTileRows}) - 1)) * row_bytes + word * word_bytes);
    ++word;
  }
};

/// Brings `depth` words of a tile of weights into the cache, repeating the share's last row where it runs out. Returns
/// where the next tile is.
template <class Lanes, class T>
TileAhead fill_tile(const Share& share, Strided<const T> weights, Index output, Index word, Index depth, float* tile) {
  const auto start = [&](Index row) { return weights[share.first_output + row] + word * kColsPerWord<Lanes>; };
  for (Index row = 0; row < kTileRows; ++row) {
    const T* from = start(std::min(output + row, share.outputs - 1));
    if constexpr (std::same_as<Lanes, SingleFloats>) {
      for_each_vector(depth, [&](Index at, Index count) { store(tile + row * kDepth + at, load(from + at, count)); });
    } else {
      std::memcpy(tile + row * kDepth, from, depth * sizeof(float));
    }
  }
  const T* next =
      output + kTileRows < share.outputs ? start(output + kTileRows) : start(0) + depth * kColsPerWord<Lanes>;
  return {next, weights.stride * Index{sizeof(T)}, kColsPerWord<Lanes> * Index{sizeof(T)}};
}

/// `panels` holds the share's rows; `sums` is [kTileOutputs, kSumStride].
template <class Lanes>
void tile_share(const Share& share, Strided<const float> panels, Strided<float> sums) {
  const Index words = share.product.weights->cols() / kColsPerWord<Lanes>;
  alignas(kCacheLine) float tile[std::max(kTileRows * kDepth, 4 * kTileOutputs)];
  for (Index word = 0; word < words; word += kDepth) {
    const Index depth = std::min(kDepth, words - word);
    for (Index output = 0; output < share.outputs; output += kTileRows) {
      TileAhead next{};
      visit_dense(*share.product.weights,
                  [&](auto rows) { next = fill_tile<Lanes>(share, rows, output, word, depth, tile); });
      const auto multiply = [&](Index row, auto ahead) __attribute__((always_inline)) {
        multiply_tile<kTileRows, 2, float, Lanes>({sums[output] + row, kSumStride}, word == 0, {tile, kDepth},
                                                  {panels[row / kPanelRows] + word * kPanelRows, kPanelRows}, depth,
                                                  ahead);
      };
      multiply(0, next);
      for (Index row = kPanelRows; row < share.rows; row += kPanelRows) multiply(row, NothingAhead());
    }
  }
  for (Index row = 0; row < share.rows; row += 4) {
    transpose(sums.data + row, kSumStride, share.outputs, 4, tile, kTileOutputs);
    for (Index at = 0; at < std::min<Index>(4, share.rows - row); ++at)
      share.finish_row(row + at, tile + at * kTileOutputs);
  }
}

template <class Lanes>
void multiply_dense_many(Cpu& cpu, const Products& products) {
  const HostInput x = products.x;
  const Index slab = std::min(slab_rows(x.cols()), x.rows());
  // One line more a panel, or the panels' slices would compete for the same cache sets.
  const HostTensor<> panels =
      scratch(cpu, ceil_div(slab, kPanelRows), x.cols() / kColsPerWord<Lanes> * kPanelRows + 16);
  const HostTensor<> sums = scratch(cpu, cpu.threads().size(), kTileOutputs * kSumStride);
  constexpr TaskWidth width{kTileRows, kTileRows, kTileOutputs, kDenseShareRows};
  for (Index first = 0; first < x.rows(); first += slab) {
    const Index rows = std::min(slab, x.rows() - first);
    for_each_row(cpu, ceil_div(rows, kPanelRows), panels.cols(), [&](Index panel) {
      const Index row = panel * kPanelRows;
      pack_panel<Lanes>(x.slice_rows(first + row, std::min(kPanelRows, rows - row)), panels.row(panel).data());
    });
    for_each_share(cpu, products, first, rows, width, [&](const Share& share, int thread) {
      tile_share<Lanes>(share, {panels.row((share.first_row - first) / kPanelRows).data(), panels.stride()},
                        {sums.row(thread).data(), kSumStride});
    });
  }
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
