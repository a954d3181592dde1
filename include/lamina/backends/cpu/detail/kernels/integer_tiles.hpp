#pragma once

#include <algorithm>

#include <lamina/backends/cpu/detail/kernels/integer_dot.hpp>
#include <lamina/backends/cpu/detail/kernels/product_tasks.hpp>

// Integer weights times many rows: a chunk of four panels is unpacked into the L1 cache, and meets every row there.
namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr Index kChunkBlocks = 16;
inline constexpr int kChunkPanels = 4;
inline constexpr Index kChunkOutputs = kChunkPanels * kLanes;
inline constexpr Index kCodeTileOutputs = 128;
inline constexpr int kByteTileRows = kRegisters / 8;

/// With 16 registers the integer sums and the float totals do not fit together, so a chunk's sums are all found first,
/// and then scaled.
inline constexpr bool kSumsFirst = kRegisters == 16;

/// One block of one panel, a byte a code.
struct UnpackedBlock {
  Ints codes[kSteps];
  GroupHeader header;
};

struct Chunk {
  UnpackedBlock blocks[kChunkBlocks][kChunkPanels];
  Index rest_of_group[kChunkBlocks];  ///< The blocks from each to the end of its group or of the chunk.
  Index first_block;
  Index count;
};

template <int Bits>
void unpack_chunk(const PackedCodes& weights, Index first_panel, Chunk& chunk) {
  const Index next_chunk = kChunkPanels * (weights.panel(1) - weights.panel(0));
  for (Index at = 0; at < chunk.count; ++at) {
    const Index group = weights.group_of(chunk.first_block + at);
    const Index header = weights.header_offset(group);
    const Index offset = weights.block_offset(chunk.first_block + at);
    chunk.rest_of_group[at] =
        std::min<Index>(chunk.count, weights.plan().first_block[group + 1] - chunk.first_block) - at;
    for (int index = 0; index < kChunkPanels; ++index) {
      const std::byte* panel = weights.panel(first_panel + index);
      prefetch(panel + offset, next_chunk, Bits * sizeof(Ints) + 32);
      UnpackedBlock& block = chunk.blocks[at][index];
      LAMINA_UNROLL
      for (int step = 0; step < kSteps; ++step) block.codes[step] = codes_at<Bits>(panel + offset, step);
      block.header.scales = weights.scales(panel + header);
      block.header.zeros = weights.zeros(panel + header);
    }
  }
}

/// sums[rows, chunk's outputs] += x[rows, chunk] chunk, for bytes whose rows are padded to a multiple of kByteTileRows.
template <int Bits, bool PlainBlocks>
[[gnu::flatten]] void multiply_bytes(const Chunk& chunk, Strided<const ByteBlock> x, Index rows, float* sums) {
  constexpr Index step = sizeof(chunk.blocks[0]);
  const std::byte* panels[kChunkPanels];
  LAMINA_UNROLL
  for (int at = 0; at < kChunkPanels; ++at) panels[at] = reinterpret_cast<const std::byte*>(&chunk.blocks[0][at]);
  for (Index first = 0; first < rows; first += kByteTileRows) {
    const auto dot_now = [&](Index at, auto use) {
      const ByteBlock* blocks = x[first] + chunk.first_block + at;
      LAMINA_UNROLL
      for (int row = 0; row < kByteTileRows; ++row) prefetch(blocks + (kByteTileRows + row) * x.stride, 0);
      dot_block<Bits, kUnpacked, kByteTileRows>(panels, at * step, {blocks, x.stride}, use);
    };
    Ints kept[kSumsFirst ? kChunkBlocks : 1][kByteTileRows][kChunkPanels];
    for (Index at = 0; kSumsFirst && at < chunk.count; ++at) {
      dot_now(at, [&](int row, int panel, Ints of_block) { kept[at][row][panel] = of_block; });
    }
    Floats totals[kByteTileRows][kChunkPanels];
    const auto each_total = [&](auto visit) {
      LAMINA_UNROLL
      for (int row = 0; row < kByteTileRows; ++row) {
        float* sum = sums + (first + row) * kCodeTileOutputs;
        LAMINA_UNROLL
        for (int panel = 0; panel < kChunkPanels; ++panel) visit(totals[row][panel], sum + panel * kLanes);
      }
    };
    each_total([](Floats& total, const float* sum) { total = load(sum); });
    for (Index at = 0; at < chunk.count;) {
      const Index count = PlainBlocks ? 1 : chunk.rest_of_group[at];
      const Strided<const ByteBlock> blocks{x[first] + chunk.first_block + at, x.stride};
      const auto header = [&](int panel) -> const GroupHeader& { return chunk.blocks[at][panel].header; };
      const auto dot = [&](Index block, auto use) {
        if constexpr (!kSumsFirst) return dot_now(at + block, use);
        LAMINA_UNROLL
        for (int row = 0; row < kByteTileRows; ++row) {
          LAMINA_UNROLL
          for (int panel = 0; panel < kChunkPanels; ++panel) use(row, panel, kept[at + block][row][panel]);
        }
      };
      PlainBlocks ? add_plain_block<Bits>(totals, blocks, header, dot)
                  : add_group<Bits>(totals, count, blocks, header, dot);
      at += count;
    }
    each_total([](Floats total, float* sum) { store(sum, total); });
  }
}

inline void multiply_chunk(const PackedCodes& weights, const Chunk& chunk, Strided<const ByteBlock> x, Index rows,
                           float* sums) {
  const bool plain = weights.plain_blocks();
  if (weights.bits() == 8) return (plain ? multiply_bytes<8, true> : multiply_bytes<8, false>)(chunk, x, rows, sums);
  (plain ? multiply_bytes<4, true> : multiply_bytes<4, false>)(chunk, x, rows, sums);
}

/// The same for floats: the exact weights exist only here, a few blocks at a time.
inline void multiply_chunk(const PackedCodes& weights, const Chunk& chunk, Strided<const float> x, Index rows,
                           float* sums) {
  constexpr Index blocks = 2;
  const Floats zero_shift(weights.bits() == 8 ? WideDot::kZeroCentre - WideDot::kCodeCentre : 0);
  alignas(kCacheLine) float exact[blocks * kBlock][kChunkOutputs];
  for (Index first = 0; first < chunk.count; first += blocks) {
    const Index count = std::min(blocks, chunk.count - first);
    for (Index at = 0; at < kChunkPanels * count; ++at) {
      const auto& [codes, header] = chunk.blocks[first + at / kChunkPanels][at % kChunkPanels];
      LAMINA_UNROLL
      for (int col = 0; col < kBlock; ++col) {
        const Ints word = codes[col / 4];
        const Ints code =
            WideDot::kCodeCentre == 0 ? (word >> (8 * (col % 4))) & Ints(255) : (word << (24 - 8 * (col % 4))) >> 24;
        store(exact[at / kChunkPanels * kBlock + col] + at % kChunkPanels * kLanes,
              (xsimd::to_float(code) - (header.zeros + zero_shift)) * header.scales);
      }
    }
    const Index col = (chunk.first_block + first) * kBlock;
    multiply_strip<kChunkOutputs, float>(rows, {sums, kCodeTileOutputs}, false, {x.data + col, x.stride},
                                         {exact[0], kChunkOutputs}, count * kBlock);
  }
}

/// `buffer` holds [kShareRows, kCodeTileOutputs] sums. T is ByteBlock or float.
template <class T>
void tile_codes_share(const Share& share, Strided<const T> x, float* buffer) {
  const PackedCodes& weights = *codes_of(*share.product.weights);
  std::fill_n(buffer, round_up(share.rows, kByteTileRows) * kCodeTileOutputs, 0.0F);
  Chunk chunk;
  for (chunk.first_block = 0; chunk.first_block < weights.plan().blocks(); chunk.first_block += kChunkBlocks) {
    chunk.count = std::min(kChunkBlocks, weights.plan().blocks() - chunk.first_block);
    for (Index output = 0; output < share.outputs; output += kChunkOutputs) {
      const Index panel = (share.first_output + output) / kLanes;
      visit_bits(weights.bits(), [&](auto bits) { unpack_chunk<bits()>(weights, panel, chunk); });
      multiply_chunk(weights, chunk, x, share.rows, buffer + output);
    }
  }
  for (Index row = 0; row < share.rows; ++row) share.finish_row(row, buffer + row * kCodeTileOutputs);
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
