#pragma once

#include <algorithm>
#include <cstddef>

#include <lamina/backends/cuda/detail/integer_cells.hpp>
#include <lamina/backends/cuda/detail/product_job.hpp>

// A block multiplies tiles of integer weights with one row or a few. Its warps share out the steps of a tile, and meet
// at its end. If the products are gated, the odd warps take the same tile of the second.
namespace lamina::detail::gpu {

inline constexpr int kIntegerWarps = 16;
inline constexpr int kRowWarps = 8;

/// A warp's place among those of its product.
struct WarpShare {
  int side;  ///< 1 for the second of gated products.
  int index;
  int count;

  /// The shuffle shows the compiler that all lanes agree, so that what follows from the place takes no lane's
  /// registers.
  __device__ __forceinline__ explicit WarpShare(bool gated) {
    const int warp = __shfl_sync(kAllLanes, warp_index(), 0);
    side = gated ? warp % 2 : 0;
    index = gated ? warp / 2 : warp;
    count = gated ? warp_count() / 2 : warp_count();
  }
};

/// Adds up the warps' sums for the lane's output, and writes it.
template <int Count, int Warps>
__device__ __forceinline__ void write_tile(const ProductJob<Codes, Count>& job, int row, Index tile,
                                           const float (&of_warp)[Warps][kWarp]) {
  float of_side[2] = {};
#pragma unroll
  for (int warp = 0; warp < Warps; ++warp)
    of_side[warp % 2] += warp < warp_count() ? of_warp[warp][lane_index()] : 0.0F;
  job.write(row, tile * kWarp + lane_index(), job.ending.gated ? of_side[0] : of_side[0] + of_side[1], of_side[1]);
}

/// One tile and Count rows. Each warp converts just the input of its own steps.
template <int Bits, int Count, class Step>
__global__ void __launch_bounds__(kIntegerWarps* kWarp, 1)
    integer_product_kernel(const __grid_constant__ ProductJob<Codes, Count> job) {
  __shared__ Step inputs[kIntegerWarps][Count];
  __shared__ float of_warp[Count][kIntegerWarps][kWarp];
  const WarpShare share(job.ending.gated);
  const auto& part = job.parts[blockIdx.y + share.side];
  const Codes& codes = part.weights;
  const Index tile = job.tile();
  if (tile * kWarp >= part.outputs) return;

  int step = share.index;
  CellInFlight<Bits> cell;
  cell.fetch(codes, codes.cell(tile, step, lane_index()));
  await_earlier_kernels();

  float sums[Count] = {};
  for (;;) {
    Quad x[Count];
#pragma unroll
    for (int row = 0; row < Count; ++row) x[row] = job.input(row, step * Codes::kStep + 4 * lane_index());
#pragma unroll
    for (int row = 0; row < Count; ++row) {
      inputs[warp_index()][row].set(
          times_column_scales(x[row], codes.column_scales, step * Codes::kStep + 4 * lane_index()));
    }
    __syncwarp();
    cell.add_to(sums, inputs[warp_index()], codes, codes.cell(tile, step, lane_index()));
    step += share.count;
    if (step >= codes.steps) break;
    cell.fetch(codes, codes.cell(tile, step, lane_index()));
    __syncwarp();
  }

#pragma unroll
  for (int row = 0; row < Count; ++row) {
    if (share.index == 0) sums[row] += job.start(share.side, row, tile * kWarp + lane_index());
    of_warp[row][warp_index()][lane_index()] = sums[row];
  }
  __syncthreads();
  for (int row = warp_index(); row < Count; row += warp_count()) write_tile(job, row, tile, of_warp[row]);
}

/// The cells that a lane has in flight for one row: 64 registers. A block then takes half of a multiprocessor's,
/// and leaves room for the next kernel to start.
template <int Bits>
inline constexpr int kRowDepth = Bits <= 4 ? 4 : 2;

/// The steps of a row that a warp converts at once.
inline constexpr int kConvertedSteps = 4;

/// The steps from a block's converted row to a second one, which gated products need if their columns' scales differ.
/// It is 0 if they share the first.
constexpr int second_row_at(const ProductJob<Codes, 1>& job) {
  const bool differ = job.ending.gated && job.parts[0].weights.column_scales != job.parts[1].weights.column_scales;
  return differ ? (job.parts[0].weights.steps + kConvertedSteps - 1) / kConvertedSteps * kConvertedSteps : 0;
}

/// For the whole block. `inputs` has room for a multiple of kConvertedSteps, and `factor` is what the sums then lack.
__device__ __forceinline__ void convert_row(ByteStep* inputs, float& factor, const ProductJob<Codes, 1>& job,
                                            int steps) {
  const bool normed = job.norm.weight != nullptr;
  InputReader reader(job, normed);
#pragma unroll 1
  for (int step = kConvertedSteps * warp_index(); step < steps; step += kConvertedSteps * warp_count()) {
    const auto col_of = [&](int at) { return (step + at) * Codes::kStep + 4 * lane_index(); };
    Quad x[kConvertedSteps];
    normed ? reader.read_normed(x, col_of) : reader.read_plain(x, 0, col_of);
#pragma unroll 1
    for (int side = 0; side < (second_row_at(job) != 0 ? 2 : 1); ++side) {
      const float* scales = job.parts[blockIdx.y + side].weights.column_scales;
#pragma unroll
      for (int at = 0; at < kConvertedSteps; ++at) {
        const Quad scaled = times_column_scales(x[at], step + at < steps ? scales : nullptr, col_of(at));
        inputs[side * second_row_at(job) + step + at].set(scaled);
      }
    }
  }
  const float late_factor = reader.late_factor();
  if (thread_index() == 0) factor = late_factor;
}

/// The steps that a warp has in flight, by the first of them.
struct Turn {
  int tile;
  int step;
};

/// One row in 8 bits, which a block converts once, into shared memory. It then takes every gridDim.x-th tile.
/// HalfScales, unless 0, is the matrices' half_scales_per_cell.
template <int Bits, int HalfScales>
__global__ void __launch_bounds__(kRowWarps* kWarp, 2)
    integer_row_kernel(const __grid_constant__ ProductJob<Codes, 1> job) {
  constexpr int kDepth = kRowDepth<Bits>;
  __shared__ float of_warp[2][kRowWarps][kWarp];
  __shared__ float factor;  // Spares a register.
  auto* const inputs = reinterpret_cast<ByteStep*>(ptx::dynamic_shared());
  const WarpShare share(job.ending.gated);
  Codes codes = job.parts[blockIdx.y + share.side].weights;
  codes.steps = job.parts[0].weights.steps;
  if constexpr (HalfScales != 0) {
    codes.half_scales = true;
    codes.scales_per_cell = HalfScales;
  }
  const auto tiles = static_cast<int>((job.parts[blockIdx.y].outputs + kWarp - 1) / kWarp);
  int tile = block_index();
  if (tile >= tiles) return;
  ptx::release_later_kernels();

  const int first = share.index * kDepth;
  const int stride = share.count * kDepth;
  const auto after = [&](Turn turn) {
    const bool last = turn.step + stride >= codes.steps;
    return last ? Turn{turn.tile + static_cast<int>(gridDim.x), first} : Turn{turn.tile, turn.step + stride};
  };
  // A thread can wait only for all its loads, so they go out together, and the cache is asked for the turn after them.
  CellInFlight<Bits> cells[kDepth];
  const auto fetch = [&](Turn turn) {
    if (turn.tile >= tiles) return;
#pragma unroll
    for (int at = 0; at < kDepth; ++at) {
      cells[at].fetch(codes, codes.cell(turn.tile, min(turn.step + at, codes.steps - 1), lane_index()));
    }
    turn = after(turn);
    if (lane_index() == 0 && turn.tile < tiles)
      prefetch_steps(codes, turn.tile, turn.step, min(codes.steps - turn.step, kDepth));
  };
  fetch({tile, first});
  job.prefetch_vectors();
  ptx::wait_for_earlier_kernels();

  convert_row(inputs, factor, job, codes.steps);
  __syncthreads();

#pragma unroll 1
  for (int parity = 0; tile < tiles; tile += static_cast<int>(gridDim.x), parity ^= 1) {
    const float start = share.index == 0 ? job.start(share.side, 0, Index{tile} * kWarp + lane_index()) : 0.0F;
    float sum[1] = {};
#pragma unroll 1
    for (int step = first; step < codes.steps; step += stride) {
#pragma unroll
      for (int at = 0; at < kDepth; ++at) {
        if (step + at < codes.steps)
          cells[at].add_to(sum, inputs + share.side * second_row_at(job) + step + at, codes,
                           codes.cell(tile, step + at, lane_index()));
      }
      fetch(after({tile, step}));
    }
    of_warp[parity][warp_index()][lane_index()] = sum[0] * factor + start;
    __syncthreads();
    if (warp_index() == warp_count() - 1) write_tile(job, 0, tile, of_warp[parity]);
  }
}

inline Extent integer_threads(const FewRows& work, int depth, Index most_warps) {
  const Index turns = ceil_div(work.products[0].weights->codes().steps, depth);
  return {kWarp * std::min(work.ending.gated ? 2 * turns : turns, most_warps)};
}

template <int Bits, int Count, class Step>
void launch_integer_products(Queue& queue, const FewRows& work) {
  const ProductJob<Codes, Count> job(work, [](const Matrix& matrix) { return matrix.codes(); });
  queue.launch_early(integer_product_kernel<Bits, Count, Step>, job.grid(work.products, kWarp),
                     integer_threads(work, 1, kIntegerWarps), job);
}

template <int Bits, int HalfScales>
void launch_integer_row(Queue& queue, const FewRows& work) {
  const ProductJob<Codes, 1> job(work, [](const Matrix& matrix) { return matrix.codes(); });
  Extent grid = job.grid(work.products, kWarp);
  // Tiles that do not all fit the device at once are dealt out evenly, to at most a block for each multiprocessor.
  if (grid.x > 2 * queue.multiprocessors()) grid.x = ceil_div(grid.x, ceil_div(grid.x, queue.multiprocessors()));
  queue.launch_early_with(
      sizeof(ByteStep) * (second_row_at(job) + round_up(job.parts[0].weights.steps, kConvertedSteps)),
      integer_row_kernel<Bits, HalfScales>, grid, integer_threads(work, kRowDepth<Bits>, kRowWarps), job);
}

/// The row, or with column scales two, must fit the shared memory of any device. For 4 or 8 bits there are registers
/// enough only for a format of scales that is known when compiling.
inline bool has_integer_row_kernel(Precision precision, const Codes& codes) {
  return precision == Precision::fast && codes.steps <= (codes.column_scales != nullptr ? 256 : 512) &&
         (codes.bits < 4 || codes.half_scales);
}

/// Several rows of 4 or 8 bits go to the tensor cores in fast precision, so here they stay in float32.
template <int Bits>
auto choose_integer_products(Precision precision, Index rows, const Codes& codes) {
  const bool single = rows == 1 && has_integer_row_kernel(precision, codes);
  if constexpr (Bits < 4) {
    if (single) return &launch_integer_row<Bits, 0>;
    if (precision == Precision::fast) return &launch_integer_products<Bits, 4, ByteStep>;
  } else if (single) {
    return codes.scales_per_cell == 1 ? &launch_integer_row<Bits, 1> : &launch_integer_row<Bits, Codes::kBlocks>;
  }
  return &launch_integer_products<Bits, 2, FloatStep>;
}

inline void integer_products(Queue& queue, const FewRows& work) {
  const Codes& codes = work.products[0].weights->codes();
  visit_bits(codes.bits, [&](auto bits) {
    choose_integer_products<decltype(bits)::value>(queue.precision(), work.x.rows(), codes)(queue, work);
  });
}

}  // namespace lamina::detail::gpu
