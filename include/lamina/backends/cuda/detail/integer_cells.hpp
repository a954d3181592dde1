#pragma once

#include <cstdint>

#include <lamina/backends/cuda/detail/codes.hpp>

// The arithmetic of integer products without tensor cores, in which a lane has one output.
namespace lamina::detail::gpu {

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
  __device__ __forceinline__ void add_to(float (&sums)[Count], const Step* x, const Codes& codes, unsigned cell) const {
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

}  // namespace lamina::detail::gpu
