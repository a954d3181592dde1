#pragma once

#include <algorithm>

#include <lamina/backends/cuda/product_job.hpp>

namespace lamina::detail::gpu {

inline constexpr int kIntegerWarps = 16;

/// One step of one input row in shared memory, as float32. Each lane brings four of its columns.
struct FloatStep {
  Quad quads[kWarp];

  __device__ __forceinline__ void set(const Quad& x) { quads[lane_index()] = x; }

  /// The block's product with (code - zero).
  __device__ __forceinline__ float dot(int block, const int (&codes)[8], int zero) const {
    float sum = 0.0F;
#pragma unroll
    for (int quad = 0; quad < 8; ++quad) {
      const Quad x = quads[block * 8 + quad];
#pragma unroll
      for (int at = 0; at < 4; ++at) sum += x.at[at] * static_cast<float>(signed_byte(codes[quad], at) - zero);
    }
    return sum;
  }
};

/// The same in 8 bits, with a scale for each block.
struct ByteStep {
  struct alignas(8) Block {
    float scale;
    int sum;
  };

  Pack<int, 4> bytes[kWarp / 4];
  Block blocks[Codes::kBlocks];

  __device__ __forceinline__ void set(const Quad& x) {
    // Compared as integers, so that a NaN wins and spoils the result as it should.
    unsigned magnitude = 0;
#pragma unroll
    for (const float value : x.at) magnitude = max(magnitude, __float_as_uint(value) & 0x7FFFFFFFU);
    const float largest = __uint_as_float(join_lanes<8>(magnitude, Largest{}));
    const float inverse = largest > 1e-35F ? __fdividef(127.0F, largest) : 0.0F;
    // Adding 1.5 * 2^23 leaves the rounded integer in the low byte.
    const auto rounded = [&](int at) { return __float_as_uint(fmaf(x.at[at], inverse, 0x1.8p23F)); };
    const auto packed = static_cast<int>(
        __byte_perm(__byte_perm(rounded(0), rounded(1), 0x40), __byte_perm(rounded(2), rounded(3), 0x40), 0x5410));
    const int sum = join_lanes<8>(__dp4a(packed, 0x01010101, 0), Sum{});
    bytes[lane_index() / 4].at[lane_index() % 4] = packed;
    if (lane_index() % 8 == 0) blocks[lane_index() / 8] = {largest * (1.0F / 127.0F), sum};
  }

  __device__ __forceinline__ float dot(int block, const int (&codes)[8], int zero) const {
    const Block about = blocks[block];
    int sum = -zero * about.sum;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Pack<int, 4> x = bytes[2 * block + half];
#pragma unroll
      for (int at = 0; at < 4; ++at) sum = __dp4a(codes[4 * half + at], x.at[at], sum);
    }
    return about.scale * static_cast<float>(sum);
  }
};

/// A cell in a lane's registers. Nothing is decoded until it is used, so fetching never waits for memory.
template <int Bits>
class CellInFlight {
 public:
  __device__ __forceinline__ void fetch(const Codes& codes, unsigned cell) {
#pragma unroll
    for (int at = 0; at < Bits; ++at) {
      stream_in(words_ + 4 * at, codes.words + (cell * Bits - lane_index() * (Bits - 1)) + at * kWarp);
    }
    zeros_ = codes.zero * 0x01010101U;
    halves_ = {};
    if (codes.scales_per_cell == 1) {
      if (codes.half_scales) halves_.at[0] = static_cast<const std::uint16_t*>(codes.scales)[cell];
      if (codes.zeros != nullptr) zeros_ = codes.zeros[cell];
    } else {
      if (codes.half_scales) halves_ = static_cast<const Pack<unsigned, 2>*>(codes.scales)[cell];
      if (codes.zeros != nullptr) zeros_ = reinterpret_cast<const unsigned*>(codes.zeros)[cell];
    }
  }

  template <int Count, class Step>
  __device__ __forceinline__ void add_to(float (&sums)[Count], const Step (&x)[Count], const Codes& codes,
                                         unsigned cell) const {
    const bool shared = codes.scales_per_cell == 1;
    const Quad scales = decode_scales(codes, cell);
    const unsigned zeros = shared ? __byte_perm(zeros_, 0, 0) : zeros_;
#pragma unroll
    for (int block = 0; block < Codes::kBlocks; ++block) {
      int quads[8];
#pragma unroll
      for (int at = 0; at < 8; ++at)
        quads[at] = code_quad<Bits>([&](int word) { return words_[block * Bits + word]; }, at);
      const int zero = static_cast<int>(zeros >> 8 * block & 0xFFU) - kCodeOffset<Bits>;
#pragma unroll
      for (int row = 0; row < Count; ++row) sums[row] += scales.at[block] * x[row].dot(block, quads, zero);
    }
  }

 private:
  /// F32 scales are rare, and are read only now to spare registers.
  __device__ __forceinline__ Quad decode_scales(const Codes& codes, unsigned cell) const {
    const auto half = [&](int at) { return widen_at<Half>(halves_.at, at); };
    if (codes.scales_per_cell == 1) {
      const float scale = codes.half_scales ? half(0) : static_cast<const float*>(codes.scales)[cell];
      return {{scale, scale, scale, scale}};
    }
    if (codes.half_scales) return {{half(0), half(1), half(2), half(3)}};
    return static_cast<const Quad*>(codes.scales)[cell];
  }

  unsigned words_[Codes::kBlocks * Bits];
  Pack<unsigned, 2> halves_;
  unsigned zeros_;
};

/// The cells that a lane has in flight. One row is bound by memory, and takes what fits in 64 registers.
template <int Bits, int Count>
inline constexpr int kIntegerDepth = Count == 1 && Bits <= 4 ? 2 : 1;

/// One-row kernels that would spill from 64 registers: 8 bits on sm_90, and before it 4 bits with one scale a cell.
template <int Bits, int HalfScales>
inline constexpr bool kNeedsMoreRegisters = kArchitecture >= 900 ? Bits == 8 : Bits == 4 && HalfScales == 1;

/// The blocks that a multiprocessor should hold.
template <int Bits, int Count, int HalfScales>
inline constexpr int kIntegerBlocks = Count == 1 && !kNeedsMoreRegisters<Bits, HalfScales> ? 2 : 1;

/// A block multiplies Count rows with one tile. A lane has one output, so sums need no shuffles. The warps share out
/// the steps, and each converts just the input of its own, so they meet only at the end.
/// HalfScales, unless 0, is the matrices' half_scales_per_cell.
template <int Bits, int Count, class Step, int HalfScales>
__global__ void __launch_bounds__(kIntegerWarps* kWarp, kIntegerBlocks<Bits, Count, HalfScales>)
    integer_product_kernel(const __grid_constant__ ProductJob<Codes, Count> job) {
  constexpr int kDepth = kIntegerDepth<Bits, Count>;
  __shared__ Step inputs[kIntegerWarps][kDepth][Count];
  __shared__ float of_warp[Count][kIntegerWarps][kWarp];
  const auto& part = job.parts[blockIdx.y];
  Codes codes = part.weights;
  if constexpr (HalfScales != 0) {
    codes.half_scales = true;
    codes.scales_per_cell = HalfScales;
  }
  const Index tile = job.tile();
  if (tile * kWarp >= part.outputs) return;

  // A step past the end reads the last one again, and meets an input of zeros.
  int step = warp_index() * kDepth;
  const auto cell = [&](int at) { return codes.cell(tile, min(step + at, codes.steps - 1), lane_index()); };
  CellInFlight<Bits> cells[kDepth];
  const auto fetch = [&] {
#pragma unroll
    for (int at = 0; at < kDepth; ++at) cells[at].fetch(codes, cell(at));
  };
  fetch();
  await_earlier_kernels();

  float sums[Count] = {};
  for (;;) {
    Quad x[kDepth * Count];
#pragma unroll
    for (int at = 0; at < kDepth * Count; ++at) {
      x[at] = job.input(at % Count, (step + at / Count) * Codes::kStep + 4 * lane_index());
    }
#pragma unroll
    for (int at = 0; at < kDepth * Count; ++at) inputs[warp_index()][at / Count][at % Count].set(x[at]);
    __syncwarp();
#pragma unroll
    for (int at = 0; at < kDepth; ++at) cells[at].add_to(sums, inputs[warp_index()][at], codes, cell(at));
    step += warp_count() * kDepth;
    if (step >= codes.steps) break;
    fetch();
    __syncwarp();
  }

#pragma unroll
  for (int row = 0; row < Count; ++row) of_warp[row][warp_index()][lane_index()] = sums[row];
  __syncthreads();
  for (int row = warp_index(); row < Count; row += warp_count()) {
    float sum = 0.0F;
    for (int warp = 0; warp < warp_count(); ++warp) sum += of_warp[row][warp][lane_index()];
    job.write(part, row, tile * kWarp + lane_index(), sum);
  }
}

template <int Bits, int Count, class Step, int HalfScales = 0>
void launch_integer_products(Queue& queue, Products products, Input x, bool accumulate) {
  const ProductJob<Codes, Count> job(products, x, accumulate, [](const Matrix& matrix) { return matrix.codes(); });
  const Index turns = ceil_div(job.parts[0].weights.steps, kIntegerDepth<Bits, Count>);
  const Index warps = std::min(turns, Index{kIntegerWarps});
  queue.launch_early(integer_product_kernel<Bits, Count, Step, HalfScales>, job.grid(products, kWarp), {warps * kWarp},
                     job);
}

/// One row of 4 or 8 bits has registers enough only for a format of scales that is known when compiling.
template <int Bits>
auto choose_integer_products(Precision precision, Index rows, const Codes& codes) {
  if (precision == Precision::exact) return &launch_integer_products<Bits, 2, FloatStep>;
  if constexpr (Bits < 4) {
    if (rows == 1) return &launch_integer_products<Bits, 1, ByteStep>;
  } else if (rows == 1 && codes.half_scales) {
    if (codes.scales_per_cell == 1) return &launch_integer_products<Bits, 1, ByteStep, 1>;
    return &launch_integer_products<Bits, 1, ByteStep, Codes::kBlocks>;
  }
  return &launch_integer_products<Bits, 4, ByteStep>;
}

inline void integer_products(Queue& queue, Products products, Input x, bool accumulate) {
  const Codes& codes = products[0].weights->codes();
  visit_bits(codes.bits, [&](auto bits) {
    choose_integer_products<decltype(bits)::value>(queue.precision(), x.rows(), codes)(queue, products, x, accumulate);
  });
}

}  // namespace lamina::detail::gpu
