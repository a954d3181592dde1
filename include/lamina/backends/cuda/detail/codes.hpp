#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include <lamina/backends/cuda/detail/kernel.hpp>
#include <lamina/core/grouped_weights.hpp>

namespace lamina::detail::gpu {

/// Grouped integers on the device. A tile is 32 outputs, one for each lane of a warp; a step is four blocks of 32
/// columns, in GroupPlan's order. A cell is one step of one output, and cells are in the order [tile, step, lane].
struct Codes {
  static constexpr int kBlock = GroupPlan::kBlock;
  static constexpr int kBlocks = 4;
  static constexpr int kStep = kBlocks * kBlock;

  const uint4* words = nullptr;              ///< [tile, step, bits, lane]; a block is `bits` words of its cell.
  const void* scales = nullptr;              ///< [cell, scales_per_cell], F16 or F32
  const std::uint8_t* zeros = nullptr;       ///< The same shape; null if all are `zero`.
  const std::int32_t* source_col = nullptr;  ///< [steps * kStep]; null if no column has moved.
  const float* column_scales = nullptr;      ///< [steps * kStep], which multiply the input; null for 1.
  int bits = 0;
  int steps = 0;
  int scales_per_cell = 0;  ///< 1 where no step spans two groups, and else kBlocks.
  int zero = 0;
  bool half_scales = false;

  /// Kernels address cells in 32 bits, which spares registers.
  constexpr unsigned cell(Index tile, Index step, int lane) const {
    return static_cast<unsigned>((tile * steps + step) * kWarp + lane);
  }

  constexpr int half_scales_per_cell() const { return half_scales ? scales_per_cell : 0; }

  /// The outputs from a tile on.
  Codes from_tile(Index tile) const {
    const Index cells = cell(tile, 0, 0);
    Codes rest = *this;
    rest.words += cells * bits;
    rest.scales = static_cast<const std::byte*>(scales) + cells * scales_per_cell * (half_scales ? 2 : 4);
    if (zeros != nullptr) rest.zeros += cells * scales_per_cell;
    return rest;
  }
};

/// Four values from packed column `col` on, times their scales.
__device__ __forceinline__ Quad times_column_scales(Quad x, const float* column_scales, int col) {
  if (column_scales == nullptr) return x;
  const Quad scales = load<4>(column_scales + col);
#pragma unroll
  for (int at = 0; at < 4; ++at) x.at[at] *= scales.at[at];
  return x;
}

/// Has `count` steps of a tile brought into the L2 cache.
__device__ __forceinline__ void prefetch_steps(const Codes& codes, Index tile, int first, int count) {
  const Index cell = codes.cell(tile, first, 0);
  const int scale_bytes = codes.scales_per_cell * (codes.half_scales ? 2 : 4);
  prefetch(codes.words + cell * codes.bits, Index{count} * kWarp * codes.bits);
  prefetch(static_cast<const std::byte*>(codes.scales) + cell * scale_bytes, Index{count} * kWarp * scale_bytes);
  if (codes.zeros != nullptr)
    prefetch(codes.zeros + cell * codes.scales_per_cell, Index{count} * kWarp * codes.scales_per_cell);
}

/// What is taken from 8-bit codes so that they fit signed bytes, as __dp4a wants them.
template <int Bits>
inline constexpr int kCodeOffset = Bits == 8 ? 128 : 0;

/// The codes of columns 4 * quad to 4 * quad + 3 of a block, a byte each. `word(i)` gives the block's i-th word.
template <int Bits, class Word>
__device__ __forceinline__ int code_quad(Word word, int quad) {
  if constexpr (Bits == 8) {
    return static_cast<int>(word(quad));
  } else if constexpr (Bits == 4) {
    return static_cast<int>(word(quad / 2) >> quad % 2 * 4 & 0x0F0F0F0FU);
  } else {
    const unsigned low = word(quad / 4) >> quad % 4 * 2 & 0x03030303U;
    return static_cast<int>(Bits == 2 ? low : low | (word(Bits - 1) >> quad & 0x01010101U) << 2);
  }
}

__device__ __forceinline__ int signed_byte(int bytes, int index) {
  return static_cast<std::int8_t>(bytes >> 8 * index);
}

void visit_bits(int bits, auto visit) {
  if (bits == 2) return visit(std::integral_constant<int, 2>{});
  if (bits == 3) return visit(std::integral_constant<int, 3>{});
  if (bits == 4) return visit(std::integral_constant<int, 4>{});
  if (bits == 8) return visit(std::integral_constant<int, 8>{});
  throw InputError("integer weights have 2, 3, 4 or 8 bits, not ", bits);
}

/// Lays the arrays of Codes out in one block of host memory.
class CodePacker {
 public:
  CodePacker(const GroupedWeights& weights, ThreadPool& threads)
      : plan_(weights), tiles_(ceil_div(weights.rows, kWarp)), stores_zeros_(!weights.shared_zero) {
    shape_.bits = weights.bits;
    shape_.steps = static_cast<int>(ceil_div(plan_.blocks(), Codes::kBlocks));
    shape_.zero = weights.shared_zero.value_or(0);
    shape_.half_scales = weights.half_scales;
    find_groups();
    plan_.source_col.resize(Index{shape_.steps} * Codes::kStep, GroupPlan::kPadding);

    const Index cells = tiles_ * shape_.steps * kWarp;
    if (cells > Index{1} << 28) throw InputError("a matrix of ", cells * Codes::kStep, " codes is too large for CUDA");
    scales_at_ = cells * Codes::kStep * weights.bits / 8;
    zeros_at_ = scales_at_ + cells * shape_.scales_per_cell * (weights.half_scales ? 2 : 4);
    column_scales_at_ = zeros_at_ + (stores_zeros_ ? cells * shape_.scales_per_cell : 0);
    const std::vector<float> column_scales = plan_.reordered(weights.column_scales);
    columns_at_ = column_scales_at_ + 4 * std::ssize(column_scales);
    const Index column_bytes = plan_.in_order ? 0 : 4 * std::ssize(plan_.source_col);
    bytes_ = HostTensor<std::byte>(1, columns_at_ + column_bytes);
    HostMemory::copy(bytes_.data() + columns_at_, plan_.source_col.data(), column_bytes);
    HostMemory::copy(bytes_.data() + column_scales_at_, column_scales.data(), columns_at_ - column_scales_at_);
    visit_bits(weights.bits, [&](auto bits) {
      weights.for_each_tile(threads, [&](const CodeTile& source) { pack<decltype(bits)::value>(source); });
    });
  }

  std::span<const std::byte> bytes() const { return bytes_.span(); }

  /// The arrays within a copy of bytes().
  Codes at(const std::byte* copy) const {
    Codes codes = shape_;
    codes.words = reinterpret_cast<const uint4*>(copy);
    codes.scales = copy + scales_at_;
    if (stores_zeros_) codes.zeros = reinterpret_cast<const std::uint8_t*>(copy + zeros_at_);
    if (!plan_.in_order) codes.source_col = reinterpret_cast<const std::int32_t*>(copy + columns_at_);
    if (column_scales_at_ != columns_at_)
      codes.column_scales = reinterpret_cast<const float*>(copy + column_scales_at_);
    return codes;
  }

 private:
  /// One word of each output of a CodeTile. nvcc garbles the size of a std::array here.
  using Lanes = std::uint32_t[CodeTile::kOutputs];

  void find_groups() {
    shape_.scales_per_cell = 1;
    for (Index group = 0; group < plan_.groups(); ++group) {
      const Index first = plan_.first_block[group];
      if (first % Codes::kBlocks != 0 && first < plan_.blocks()) shape_.scales_per_cell = Codes::kBlocks;
      group_of_block_.resize(plan_.first_block[group + 1], group);
    }
    group_of_block_.resize(Index{shape_.steps} * Codes::kBlocks, 0);
  }

  /// The inverse of code_quad, for one column of a block.
  template <int Bits>
  static void place(Lanes* words, int column, const std::uint8_t* from) {
    std::uint8_t codes[CodeTile::kOutputs];  // A copy cannot alias the words, so the loops vectorise.
    std::memcpy(codes, from, sizeof codes);
    constexpr int low_bits = Bits == 3 ? 2 : Bits;
    constexpr int quads_per_word = 8 / low_bits;
    const int quad = column / 4;
    const int byte = column % 4 * 8;
    const int shift = byte + quad % quads_per_word * low_bits;
    for (std::size_t out = 0; out < sizeof codes; ++out) {
      const unsigned code = codes[out] ^ kCodeOffset<Bits>;
      words[quad / quads_per_word][out] |= code % (1U << low_bits) << shift;
    }
    if constexpr (Bits == 3) {
      for (std::size_t out = 0; out < sizeof codes; ++out) words[2][out] |= (codes[out] >> 2 & 1U) << (byte + quad);
    }
  }

  template <int Bits>
  void pack(const CodeTile& source) {
    const Index outputs = std::min(CodeTile::kOutputs, tiles_ * kWarp - source.first_output);
    for (Index step = 0; step < shape_.steps; ++step) {
      Lanes words[Codes::kBlocks * Bits] = {};
      for (int column = 0; column < Codes::kStep; ++column) {
        const Index col = plan_.source_col[step * Codes::kStep + column];
        if (col == GroupPlan::kPadding) continue;
        place<Bits>(&words[column / Codes::kBlock * Bits], column % Codes::kBlock,
                    &source.codes[col * CodeTile::kOutputs]);
      }
      for (int out = 0; out < outputs; ++out) {
        const Index first_cell = shape_.cell((source.first_output + out) / kWarp, step, 0);
        auto* to = reinterpret_cast<std::uint32_t*>(bytes_.data()) + (first_cell * Bits + out % kWarp) * 4;
        for (int word = 0; word < Codes::kBlocks * Bits; ++word) to[word / 4 * 4 * kWarp + word % 4] = words[word][out];
        pack_scales(source, step, out, first_cell + out % kWarp);
      }
    }
  }

  void pack_scales(const CodeTile& source, Index step, Index out, Index cell) {
    for (int block = 0; block < shape_.scales_per_cell; ++block) {
      const Index from = group_of_block_[step * Codes::kBlocks + block] * CodeTile::kOutputs + out;
      const Index to = cell * shape_.scales_per_cell + block;
      if (shape_.half_scales) {
        reinterpret_cast<Half*>(bytes_.data() + scales_at_)[to] = to_half(source.scales[from]);
      } else {
        reinterpret_cast<float*>(bytes_.data() + scales_at_)[to] = source.scales[from];
      }
      if (stores_zeros_) bytes_.data()[zeros_at_ + to] = std::byte{source.zeros[from]};
    }
  }

  GroupPlan plan_;
  Index tiles_;
  bool stores_zeros_;
  Codes shape_;
  std::vector<Index> group_of_block_;
  Index scales_at_ = 0;
  Index zeros_at_ = 0;
  Index column_scales_at_ = 0;
  Index columns_at_ = 0;
  HostTensor<std::byte> bytes_;
};

}  // namespace lamina::detail::gpu
