#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include <lamina/backends/cpu/detail/kernels/packed_codes.hpp>

// Brings a row of activations into the form that integer weights multiply.
namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

/// 32 activations as bytes times a scale.
struct ByteBlock {
  std::array<std::int8_t, kBlock> codes;
  float scale;
  float sum;                           ///< Of the rounded values, which the zero points multiply.
  std::array<std::int16_t, 4> starts;  ///< For ShortSums: [half of the block, half of a lane].
};

/// Fills `out` with the 32 activations that meet a block of weights, times their columns' scales.
LAMINA_INLINE void gather_block(std::span<const float> row, const PackedCodes& weights, Index block, float* out) {
  const GroupPlan& plan = weights.plan();
  const float* from = out;
  if (plan.in_order && (block + 1) * kBlock <= std::ssize(row)) {
    from = row.data() + block * kBlock;
  } else {
    for (Index at = 0; at < kBlock; ++at) {
      const Index source = plan.source_col[block * kBlock + at];
      out[at] = source == GroupPlan::kPadding ? 0.0F : row[source];
    }
  }
  const std::span<const Half> scales = weights.column_scales();
  LAMINA_UNROLL
  for (Index at = 0; at < kBlock; at += kLanes) {
    store(out + at, scales.empty() ? load(from + at) : load(from + at) * load(&scales[block * kBlock + at]));
  }
}

/// The sums of the eight values that meet in each 16-bit sum, in the order of ByteBlock::starts.
LAMINA_INLINE Quad sum_by_half_lane(const float* values) {
  Quad quads[kBlock / 4];
  std::memcpy(quads, values, sizeof(quads));
  const Quad first = (quads[0] + quads[1]) + (quads[2] + quads[3]);
  const Quad second = (quads[4] + quads[5]) + (quads[6] + quads[7]);
  return __builtin_shufflevector(first, second, 0, 2, 4, 6) + __builtin_shufflevector(first, second, 1, 3, 5, 7);
}

/// For ShortSums the scale may be larger than the values need: a pair of products saturates if its activations sum to
/// more than 128 in size, and a sum overflows if the sizes of its eight come to more than 255.
template <bool ForShortSums>
LAMINA_INLINE void quantise_block(const float* x, ByteBlock& out) {
  float floats[kBlock];
  Floats largest(0.0F);
  LAMINA_UNROLL
  for (Index at = 0; at < kBlock; at += kLanes) {
    const Floats values = load(x + at);
    const Floats neighbours = bits_as<Floats>(bits_as<xsimd::batch<std::uint64_t>>(values) >> 32);
    largest = xsimd::max(largest, xsimd::abs(values));
    if constexpr (ForShortSums) largest = xsimd::max(largest, xsimd::abs(values + neighbours));
    store(floats + at, xsimd::abs(values));
  }
  float scale = max_of(largest) * (1.0F / 127);
  if constexpr (ForShortSums) {
    const Quad sizes = sum_by_half_lane(floats);  // Rounding adds up to 4, and eight equal sizes become 31 each.
    scale = std::max(scale, std::max(std::max(sizes[0], sizes[1]), std::max(sizes[2], sizes[3])) * (1.0F / 248));
  }
  const Floats inverse(scale > 1e-36F ? 1.0F / scale : 0.0F);
  Floats sum(0.0F);  // A NaN in the block reaches the result through it.
  std::int32_t words[kBlock];
  LAMINA_UNROLL
  for (Index at = 0; at < kBlock; at += kLanes) {
    const Floats rounded = xsimd::nearbyint(load(x + at) * inverse);
    sum += rounded;
    store(floats + at, rounded);
    xsimd::to_int(rounded).store_unaligned(words + at);
  }
  for (Index at = 0; at < kBlock; ++at) out.codes[at] = static_cast<std::int8_t>(words[at]);
  out.scale = scale;
  out.sum = scale * sum_of(sum);
  if constexpr (ForShortSums) {
    using Whole [[gnu::vector_size(16)]] = std::int32_t;
    using Short [[gnu::vector_size(8)]] = std::int16_t;
    const Short starts =
        __builtin_convertvector(__builtin_convertvector(sum_by_half_lane(floats) * -128.0F, Whole), Short);
    std::memcpy(out.starts.data(), &starts, sizeof(starts));
  }
}

[[gnu::flatten]] inline void arrange_row(std::span<const float> row, const PackedCodes& weights, ByteBlock* blocks) {
  for (Index block = 0; block < weights.plan().blocks(); ++block) {
    float x[kBlock];
    gather_block(row, weights, block, x);
    const bool short_sums = WideDot::kShort && weights.bits() == 8;
    short_sums ? quantise_block<true>(x, blocks[block]) : quantise_block<false>(x, blocks[block]);
  }
}

/// For exact precision.
inline void arrange_row(std::span<const float> row, const PackedCodes& weights, float* out) {
  for (Index block = 0; block < weights.plan().blocks(); ++block)
    gather_block(row, weights, block, out + block * kBlock);
}

/// Whether arrange_row gives the same for both.
inline bool share_input(const PackedCodes& a, const PackedCodes& b) {
  const auto plain = [](const PackedCodes& codes) { return codes.plan().in_order && codes.column_scales().empty(); };
  return plain(a) && plain(b) && (a.bits() == 8) == (b.bits() == 8);
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
