#pragma once

#include <algorithm>

#include <lamina/backends/cpu/integer_dot.hpp>
#include <lamina/backends/cpu/product_tasks.hpp>

// Integer weights times many rows: a chunk of two panels is unpacked into the L1 cache, and meets every row there.
namespace lamina::detail::cpu {

inline constexpr Index kChunkBlocks = 16;
inline constexpr Index kPairOutputs = 2 * kLanes;
inline constexpr Index kCodeTileOutputs = 128;
inline constexpr int kByteTileRows = 4;

/// One block of one panel, a byte a code.
struct UnpackedBlock {
  Ints codes[kSteps];
  Floats scales;
  Floats zeros;
};

struct Chunk {
  UnpackedBlock blocks[kChunkBlocks][2];
  Index first_block;
  Index count;
};

template <int Bits>
void unpack_chunk(const PackedCodes& weights, Index first_panel, Chunk& chunk) {
  const Index next_pair = 2 * (weights.panel(1) - weights.panel(0));
  for (Index at = 0; at < chunk.count; ++at) {
    const Index header = weights.header_offset(weights.group_of(chunk.first_block + at));
    const Index offset = weights.block_offset(chunk.first_block + at);
    LAMINA_UNROLL
    for (int half = 0; half < 2; ++half) {
      const std::byte* panel = weights.panel(first_panel + half);
      prefetch(panel + offset, next_pair, Bits * sizeof(Ints) + 32);
      UnpackedBlock& block = chunk.blocks[at][half];
      LAMINA_UNROLL
      for (int step = 0; step < kSteps; ++step) block.codes[step] = codes_at<Bits>(panel + offset, step);
      block.scales = weights.scales(panel + header);
      block.zeros = weights.zeros(panel + header);
    }
  }
}

/// sums[rows, 2 panels] += x[rows, chunk] chunk, for bytes whose rows are padded to a multiple of kByteTileRows.
template <int Bits>
[[gnu::flatten]] void multiply_chunk(const Chunk& chunk, Strided<const ByteBlock> x, Index rows, Strided<float> sums) {
  const std::byte* const panels[2] = {reinterpret_cast<const std::byte*>(&chunk.blocks[0][0]),
                                      reinterpret_cast<const std::byte*>(&chunk.blocks[0][1])};
  for (Index first = 0; first < rows; first += kByteTileRows) {
    float* const tile = sums[first];
    for (Index at = 0; at < chunk.count; ++at) {
      const Strided<const ByteBlock> block{x[first] + chunk.first_block + at, x.stride};
      dot_block<Bits, 8, kByteTileRows>(
          panels, at * sizeof(chunk.blocks[0]), block, [&](int row, int half, Floats dots) {
            const UnpackedBlock& weights = chunk.blocks[at][half];
            const Floats zeros = kCodeBias<Bits> == 0 ? weights.zeros : weights.zeros + Floats(kCodeBias<Bits>);
            const Floats centred = xsimd::fnma(zeros, Floats(block[row]->sum), dots * Floats(block[row]->scale));
            float* sum = tile + row * kCodeTileOutputs + half * kLanes;
            store(sum, xsimd::fma(centred, weights.scales, load(sum)));
          });
    }
  }
}

/// The same for floats: the exact weights exist only here, a few blocks at a time.
inline void multiply_chunk(const Chunk& chunk, Strided<const float> x, Index rows, Strided<float> sums) {
  constexpr Index blocks = 4;
  alignas(kCacheLine) float exact[blocks * kBlock][kPairOutputs];
  for (Index first = 0; first < chunk.count; first += blocks) {
    const Index count = std::min(blocks, chunk.count - first);
    for (Index at = 0; at < 2 * count; ++at) {
      const UnpackedBlock& block = chunk.blocks[first + at / 2][at % 2];
      LAMINA_UNROLL
      for (int col = 0; col < kBlock; ++col) {
        const Floats code = xsimd::to_float((block.codes[col / 4] << (24 - 8 * (col % 4))) >> 24);
        store(exact[at / 2 * kBlock + col] + at % 2 * kLanes, (code - block.zeros) * block.scales);
      }
    }
    const Index col = (chunk.first_block + first) * kBlock;
    const Strided<const float> weights{exact[0], kPairOutputs};
    Index row = 0;
    for (; row + 6 <= rows; row += 6) {
      multiply_tile<6, 2>({sums[row], sums.stride}, false, {x[row] + col, x.stride}, weights, count * kBlock);
    }
    for (; row < rows; ++row) multiply_tile<1, 2>({sums[row], 0}, false, {x[row] + col, 0}, weights, count * kBlock);
  }
}

/// `buffer` holds [kShareRows, kCodeTileOutputs] sums. T is ByteBlock or float.
template <class T>
void tile_codes_share(const Share& share, Strided<const T> x, float* buffer) {
  const PackedCodes& weights = *share.product.weights->codes();
  std::fill_n(buffer, round_up(share.rows, kByteTileRows) * kCodeTileOutputs, 0.0F);
  Chunk chunk;
  for (chunk.first_block = 0; chunk.first_block < weights.plan().blocks(); chunk.first_block += kChunkBlocks) {
    chunk.count = std::min(kChunkBlocks, weights.plan().blocks() - chunk.first_block);
    for (Index output = 0; output < share.outputs; output += kPairOutputs) {
      const Index panel = (share.first_output + output) / kLanes;
      visit_bits(weights.bits(), [&](auto bits) { unpack_chunk<bits()>(weights, panel, chunk); });
      const Strided<float> sums{buffer + output, kCodeTileOutputs};
      if constexpr (std::same_as<T, float>) {
        multiply_chunk(chunk, x, share.rows, sums);
      } else {
        (weights.bits() == 8 ? multiply_chunk<8> : multiply_chunk<4>)(chunk, x, share.rows, sums);
      }
    }
  }
  for (Index row = 0; row < share.rows; ++row) share.finish_row(row, buffer + row * kCodeTileOutputs);
}

}  // namespace lamina::detail::cpu
