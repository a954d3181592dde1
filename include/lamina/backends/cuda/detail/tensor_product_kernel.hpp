#pragma once

#include <cstdint>

#include <lamina/backends/cuda/detail/product_job.hpp>

// Integer weights times up to 64 rows of BF16, on the tensor cores. Codes become BF16 in registers, which is exact, and
// their scales apply to float32 sums. The weights are the left operand, so that few rows waste little. For g and t, see
// ptx.hpp.
namespace lamina::detail::gpu {

inline constexpr int kTensorRows = 64;
inline constexpr int kTensorWarps = 8;
inline constexpr int kTensorStages = 3;
inline constexpr int kInputChunks = Codes::kStep / 8;  ///< The 16-byte chunks in a step of an input row.
inline constexpr int kSumPitch = kWarp + 4;

/// A block's warps are [slice of the steps, tile]. Grid x is the tiles, y the product, and z a split of the steps.
struct TensorProductJob {
  ProductPart<Codes> parts[kMostProducts];
  Rows<const BFloat> x;
  int rows = 0;
  int copy_rows = 0;  ///< From one product's input to the next's; 0 if they share it.
  bool accumulate = false;
  int warps = 0;           ///< In a block.
  int tiles = 0;           ///< In a block.
  int split_steps = 0;     ///< In a split.
  int cell_chunks = 0;     ///< The 16-byte chunks of shared memory for one step of one tile: codes, scales and zeros.
  int stage_chunks = 0;    ///< Those for a step of each warp, and their input.
  Index split_stride = 0;  ///< From one split's y to the next's.
};

constexpr int scale_chunks(const Codes& codes) { return codes.scales_per_cell * (codes.half_scales ? 4 : 8); }
constexpr int zero_chunks(const Codes& codes) { return codes.zeros != nullptr ? 2 * codes.scales_per_cell : 0; }

/// One step of one tile in shared memory.
template <int Bits>
class StagedCells {
 public:
  __device__ __forceinline__ StagedCells(uint4* chunks, const Codes& codes) : chunks_(chunks), codes_(codes) {}

  __device__ __forceinline__ void fetch(unsigned first_cell) const {
    const int lane = lane_index();
#pragma unroll
    for (int at = 0; at < Bits; ++at) {
      ptx::start_copy(chunks_ + at * kWarp + lane, codes_.words + (first_cell * Bits + at * kWarp + lane));
    }
    const auto copy = [&](uint4* to, const void* array, int count) {
      if (lane < count)
        ptx::start_copy(to + lane, static_cast<const uint4*>(array) + (first_cell / kWarp * count + lane));
    };
    copy(scales(), codes_.scales, scale_chunks(codes_));
    copy(scales() + scale_chunks(codes_), codes_.zeros, zero_chunks(codes_));
  }

  /// Adds the products with the step's input, [8 * Eights rows, kInputChunks].
  template <int Eights>
  __device__ __forceinline__ void add_to(float (&sums)[2][Eights][4], const uint4* input) const {
    const int g = lane_index() / 4;
    const int t = lane_index() % 4;
    float scale[4];  // Of outputs g, g + 8, g + 16 and g + 24.
    unsigned zero[4];
#pragma unroll
    for (int block = 0; block < Codes::kBlocks; ++block) {
      if (block == 0 || codes_.scales_per_cell != 1) {
#pragma unroll
        for (int at = 0; at < 4; ++at) read_group((8 * at + g) * codes_.scales_per_cell + block, scale[at], zero[at]);
      }
      // A lane takes columns 8t to 8t + 7 of the block from both operands; which go in which product does not matter.
      unsigned a[2][2][4];
      read_levels(a, block, zero);
#pragma unroll
      for (int eight = 0; eight < Eights; ++eight) {
        const uint4 b = input[(8 * eight + g) * kInputChunks + ((4 * block + t) ^ g % 2 * 4)];
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          float products[4] = {};
          ptx::multiply_add<BFloat>(products, a[half][0], b.x, b.y);
          ptx::multiply_add<BFloat>(products, a[half][1], b.z, b.w);
#pragma unroll
          for (int at = 0; at < 4; ++at) sums[half][eight][at] += scale[2 * half + at / 2] * products[at];
        }
      }
    }
  }

 private:
  __device__ __forceinline__ uint4* scales() const { return chunks_ + Bits * kWarp; }

  /// `zero` is what read_levels must take from its pairs, twice as BF16.
  __device__ __forceinline__ void read_group(int group, float& scale, unsigned& zero) const {
    scale = codes_.half_scales ? widen(reinterpret_cast<const Half*>(scales())[group])
                               : reinterpret_cast<const float*>(scales())[group];
    const auto* zeros = reinterpret_cast<const std::uint8_t*>(scales() + scale_chunks(codes_));
    const int point = codes_.zeros != nullptr ? zeros[group] : codes_.zero;
    const unsigned bits = __float_as_uint(static_cast<float>(Bits == 8 ? point - kCodeOffset<8> : point + 128));
    zero = __byte_perm(bits, 0, 0x3232);
  }

  /// a[half of the tile][quad] = code - zero. As BF16, a byte under 0x43 is 128 more than itself, or for 0x80 is 256.
  __device__ __forceinline__ void read_levels(unsigned (&a)[2][2][4], int block, const unsigned (&zero)[4]) const {
    const auto as_bfloats = [](unsigned bytes, int pair) {
      return __byte_perm(bytes, 0x43434343U, pair == 0 ? 0x4140 : 0x4342);
    };
    unsigned nibbles[4] = {};
    if constexpr (Bits == 4) ptx::load_matrices(nibbles, chunks_ + block * kWarp + lane_index());
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      Pack<unsigned, 2> quads{{nibbles[at] & 0x0F0F0F0FU, nibbles[at] >> 4 & 0x0F0F0F0FU}};
      if constexpr (Bits == 8) {
        const uint4* chunk = chunks_ + (2 * block + lane_index() % 4 / 2) * kWarp + 8 * at + lane_index() / 4;
        quads = load<2>(reinterpret_cast<const unsigned*>(chunk) + lane_index() % 2 * 2);
      }
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        const unsigned quad = quads.at[pair / 2];
        const unsigned levels = Bits == 4 ? as_bfloats(quad, pair % 2)
                                          : ptx::subtract_bfloats(as_bfloats(quad & 0x7F7F7F7FU, pair % 2),
                                                                  as_bfloats(quad & 0x80808080U, pair % 2));
        a[at / 2][pair / 2][pair % 2 * 2 + at % 2] = ptx::subtract_bfloats(levels, zero[at]);
      }
    }
  }

  uint4* chunks_;
  const Codes& codes_;
};

/// Adds up the slices of the block, through the shared memory that the stages had, and writes eight rows at a time.
template <int Eights>
__device__ __forceinline__ void write_tiles(const TensorProductJob& job, const float (&sums)[2][Eights][4]) {
  auto* of_warp = reinterpret_cast<float(*)[8 * Eights][kSumPitch]>(ptx::dynamic_shared());
  const int lane = lane_index();
  __syncthreads();
#pragma unroll
  for (int at = 0; at < 8 * Eights; ++at) {
    of_warp[warp_index()][at / 8 * 8 + lane % 4 * 2 + at % 2][at % 8 / 2 * 8 + lane / 4] =
        sums[at % 8 / 4][at / 8][at % 4];
  }
  __syncthreads();
  const auto& part = job.parts[blockIdx.y];
  for (int task = warp_index(); task < Eights * job.tiles; task += warp_count()) {
    const int first_row = task / job.tiles * 8;
    const Index output = (Index{blockIdx.x} * job.tiles + task % job.tiles) * kWarp + lane;
    if (output >= part.outputs) continue;
    float* y = part.y[first_row] + blockIdx.z * job.split_stride + output;
    const float bias = part.bias != nullptr ? part.bias[output] : 0.0F;
    float earlier[8];
    float totals[8] = {};
#pragma unroll
    for (int row = 0; row < 8; ++row)
      earlier[row] = job.accumulate && first_row + row < job.rows ? y[row * part.y.stride] : 0.0F;
    for (int warp = task % job.tiles; warp < warp_count(); warp += job.tiles) {
#pragma unroll
      for (int row = 0; row < 8; ++row) totals[row] += of_warp[warp][first_row + row][lane];
    }
#pragma unroll
    for (int row = 0; row < 8; ++row) {
      if (first_row + row < job.rows) y[row * part.y.stride] = earlier[row] + (totals[row] + bias);
    }
  }
}

/// In each turn every warp multiplies a step of its tile, while the next turns' are copied.
template <int Bits, int Eights>
__global__ void __launch_bounds__(kTensorWarps* kWarp, Eights <= 4 ? 2 : 1)
    tensor_product_kernel(const __grid_constant__ TensorProductJob job) {
  constexpr int kSliceChunks = 8 * Eights * kInputChunks;
  const auto& part = job.parts[blockIdx.y];
  const Codes& codes = part.weights;
  if (Index{blockIdx.x} * job.tiles * kWarp >= part.outputs) return;
  ptx::release_later_kernels();
  const int slices = warp_count() / job.tiles;
  const int slice = warp_index() / job.tiles;
  const int tile = block_index() * job.tiles + warp_index() % job.tiles;
  const int first_step = static_cast<int>(blockIdx.z) * job.split_steps;
  const int steps = min(job.split_steps, codes.steps - first_step);
  const int own_steps = Index{tile} * kWarp < part.outputs ? steps : 0;

  auto* const shared = reinterpret_cast<uint4*>(ptx::dynamic_shared());
  const auto cells = [&](int stage) {
    return StagedCells<Bits>(shared + stage * job.stage_chunks + warp_index() * job.cell_chunks, codes);
  };
  const auto input = [&](int stage) {
    return shared + stage * job.stage_chunks + warp_count() * job.cell_chunks + slice * kSliceChunks;
  };
  const auto fetch_weights = [&](int stage, int step) {
    if (step < own_steps) cells(stage).fetch(codes.cell(tile, first_step + step, 0));
  };
  // The warps of a slice share its input. Odd rows have their chunks swapped in fours, so that two rows meet in no
  // bank.
  const auto fetch_input = [&](int stage, int step) {
    const int chunk = lane_index() % kInputChunks;
    const int first_row = warp_index() % job.tiles * 2 + lane_index() / kInputChunks;
    for (int row = first_row; row < 8 * Eights && step < steps; row += 2 * job.tiles) {
      const BFloat* from = job.x[static_cast<int>(blockIdx.y) * job.copy_rows + min(row, job.rows - 1)] +
                           (first_step + step) * Codes::kStep + 8 * chunk;
      ptx::start_copy(input(stage) + row * kInputChunks + (chunk ^ row % 2 * 4), from, row < job.rows);
    }
    ptx::commit_copies();
  };

#pragma unroll
  for (int stage = 0; stage < kTensorStages - 1; ++stage) fetch_weights(stage, stage * slices + slice);
  ptx::wait_for_earlier_kernels();
#pragma unroll
  for (int stage = 0; stage < kTensorStages - 1; ++stage) fetch_input(stage, stage * slices + slice);

  float sums[2][Eights][4] = {};
#pragma unroll 1
  for (int step = slice, stage = 0; step - slice < steps;
       step += slices, stage = stage + 1 == kTensorStages ? 0 : stage + 1) {
    ptx::await_copies<kTensorStages - 2>();
    __syncthreads();
    const int spent = stage == 0 ? kTensorStages - 1 : stage - 1;
    fetch_weights(spent, step + (kTensorStages - 1) * slices);
    fetch_input(spent, step + (kTensorStages - 1) * slices);
    if (step < own_steps) cells(stage).add_to(sums, input(stage));
  }
  write_tiles(job, sums);
}

}  // namespace lamina::detail::gpu
