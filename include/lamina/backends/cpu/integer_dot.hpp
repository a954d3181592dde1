#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include <lamina/backends/cpu/packed_codes.hpp>

namespace lamina::detail::cpu {

/// 32 activations as bytes times a scale.
struct ByteBlock {
  std::array<std::int8_t, kBlock> codes;
  float scale;
  float sum;  ///< Of the rounded values, which the zero points multiply.
};

/// The 32 activations that meet a block of weights: in place if they lie in order, and else copied to `spare`.
inline const float* block_of(std::span<const float> row, const GroupPlan& plan, Index block, float* spare) {
  if (plan.in_order && (block + 1) * kBlock <= std::ssize(row)) return row.data() + block * kBlock;
  for (Index at = 0; at < kBlock; ++at) {
    const Index source = plan.source_col[block * kBlock + at];
    spare[at] = source == GroupPlan::kPadding ? 0.0F : row[source];
  }
  return spare;
}

inline void quantise_row(std::span<const float> row, const GroupPlan& plan, ByteBlock* blocks) {
  for (Index block = 0; block < plan.blocks(); ++block) {
    float spare[kBlock];
    const float* x = block_of(row, plan, block, spare);
    Floats largest(0.0F);
    LAMINA_UNROLL
    for (Index at = 0; at < kBlock; at += kLanes) largest = xsimd::max(largest, xsimd::abs(load(x + at)));
    const float scale = max_of(largest) / 127.0F;
    const Floats inverse(scale > 1e-36F ? 1.0F / scale : 0.0F);
    Floats sum(0.0F);  // A NaN in the block reaches the result through it.
    std::int32_t words[kBlock];
    LAMINA_UNROLL
    for (Index at = 0; at < kBlock; at += kLanes) {
      const Floats rounded = xsimd::nearbyint(load(x + at) * inverse);
      sum += rounded;
      xsimd::to_int(rounded).store_unaligned(words + at);
    }
    ByteBlock& out = blocks[block];
    for (Index at = 0; at < kBlock; ++at) out.codes[at] = static_cast<std::int8_t>(words[at]);
    out.scale = scale;
    out.sum = scale * sum_of(sum);
  }
}

/// What Dot adds to each code, and so what the zero points must be raised by.
template <int Bits>
inline constexpr float kCodeBias = Bits == 8 ? WideDot::kBias : 0;

/// Calls `use(row, panel, dots)` with the integer dot products of one block, for each row and panel.
/// The codes have `Bits` bits, and are laid out as codes of `Layout` bits.
template <int Bits, int Layout, int Rows, int Panels>
LAMINA_INLINE void dot_block(const std::byte* const (&panels)[Panels], Index offset, Strided<const ByteBlock> x,
                             auto use) {
  std::conditional_t<Bits == 8, WideDot, NarrowDot> dots[Rows][Panels];
  LAMINA_UNROLL
  for (int step = 0; step < kSteps; ++step) {
    Ints codes[Panels];
    LAMINA_UNROLL
    for (int panel = 0; panel < Panels; ++panel) codes[panel] = codes_at<Layout>(panels[panel] + offset, step);
    LAMINA_UNROLL
    for (int row = 0; row < Rows; ++row) {
      std::int32_t four = 0;
      std::memcpy(&four, x[row]->codes.data() + 4 * step, sizeof(four));
      LAMINA_UNROLL
      for (int panel = 0; panel < Panels; ++panel) dots[row][panel].add(codes[panel], Ints(four));
    }
  }
  LAMINA_UNROLL
  for (int row = 0; row < Rows; ++row) {
    LAMINA_UNROLL
    for (int panel = 0; panel < Panels; ++panel) use(row, panel, xsimd::to_float(dots[row][panel].total()));
  }
}

}  // namespace lamina::detail::cpu
