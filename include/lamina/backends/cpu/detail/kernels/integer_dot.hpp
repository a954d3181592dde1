#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include <lamina/backends/cpu/detail/kernels/packed_codes.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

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

inline void quantise_row(std::span<const float> row, const GroupPlan& plan, bool bounded_pairs, ByteBlock* blocks) {
  for (Index block = 0; block < plan.blocks(); ++block) {
    float spare[kBlock];
    const float* x = block_of(row, plan, block, spare);
    Floats largest(0.0F);
    LAMINA_UNROLL
    for (Index at = 0; at < kBlock; at += kLanes) {
      const Floats values = load(x + at);
      const Floats neighbours = bits_as<Floats>(bits_as<xsimd::batch<std::uint64_t>>(values) >> 32);
      largest = xsimd::max(largest, xsimd::abs(values));
      if (bounded_pairs) largest = xsimd::max(largest, xsimd::abs(values + neighbours));
    }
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

/// The layout of codes of any width that have been unpacked into the cache, a byte each.
inline constexpr int kUnpacked = 0;

/// Calls `use(row, panel, dots)` with the integer dot products of one block, for each row and panel.
/// The codes have `Bits` bits, and are laid out as codes of `Layout` bits.
template <int Bits, int Layout, int Rows, int Panels>
LAMINA_INLINE void dot_block(const std::byte* const (&panels)[Panels], Index offset, Strided<const ByteBlock> x,
                             auto use) {
  using Dot = std::conditional_t<Bits == 8, WideDot, NarrowDot>;
  constexpr int stored_bits = Layout == kUnpacked ? 8 : Layout;
  // The long blocks of AVX-512 are left to the processor's own prefetcher, which a burst of requests only hinders.
  if constexpr (Bits == Layout && kLanes < 16) {
    LAMINA_UNROLL
    for (const std::byte* panel : panels) prefetch(panel + offset, kReadAhead, Bits * sizeof(Ints) + 32);
  }
  Ints dots[Rows][Panels];
  LAMINA_UNROLL
  for (int at = 0; at < Rows * Panels; ++at) dots[at / Panels][at % Panels] = Ints(0);
  LAMINA_UNROLL_STEPS
  for (int step = 0; step < kSteps; ++step) {
    Ints codes[Panels];
    LAMINA_UNROLL
    for (int panel = 0; panel < Panels; ++panel)
      codes[panel] = held(codes_at<stored_bits>(panels[panel] + offset, step));
    LAMINA_UNROLL
    for (int row = 0; row < Rows; ++row) {
      // Broadcast as a float, which on Zen is a plain load and leaves the vector units free.
      float word = 0.0F;
      std::memcpy(&word, x[row]->codes.data() + 4 * step, sizeof(word));
      const Ints four = bits_as<Ints>(held(Floats(word)));
      LAMINA_UNROLL
      for (int panel = 0; panel < Panels; ++panel) {
        dots[row][panel] = held(Dot::add(dots[row][panel], codes[panel], four));
      }
    }
  }
  LAMINA_UNROLL
  for (int row = 0; row < Rows; ++row) {
    LAMINA_UNROLL
    for (int panel = 0; panel < Panels; ++panel) use(row, panel, xsimd::to_float(Dot::total(dots[row][panel])));
  }
}

/// A group's scales and zero points for one panel.
struct GroupHeader {
  Floats scales;
  Floats zeros;
};

/// Adds the products of one of PackedCodes::plain_blocks to `totals`. The zero point's term is the same for all panels,
/// which saves each a multiplication.
template <int Bits, int Layout, int Rows, int Panels>
LAMINA_INLINE void add_plain_block(Floats (&totals)[Rows][Panels], const std::byte* const (&panels)[Panels],
                                   Index offset, Strided<const ByteBlock> x, auto header) {
  dot_block<Bits, Layout, Rows>(panels, offset, x, [&](int row, int panel, Floats dots) {
    const Floats centred = fms(dots, Floats(x[row]->scale), header(0).zeros * Floats(x[row]->sum));
    totals[row][panel] = fma(header(panel).scales, centred, totals[row][panel]);
  });
}

/// Adds the products of `count` blocks of one group to `totals`. The blocks start at `offset` in each panel and lie
/// `step` bytes apart; `header(panel)` gives a GroupHeader.
template <int Bits, int Layout, int Rows, int Panels>
LAMINA_INLINE void add_group(Floats (&totals)[Rows][Panels], const std::byte* const (&panels)[Panels], Index offset,
                             Index step, Index count, Strided<const ByteBlock> x, auto header) {
  Floats sums[Rows][Panels];
  float x_sums[Rows];
  LAMINA_UNROLL
  for (int row = 0; row < Rows; ++row) {
    x_sums[row] = 0.0F;
    LAMINA_UNROLL
    for (Floats& sum : sums[row]) sum = Floats(0.0F);
  }
  for (Index block = 0; block < count; ++block, offset += step) {
    dot_block<Bits, Layout, Rows>(panels, offset, {x.data + block, x.stride}, [&](int row, int panel, Floats dots) {
      sums[row][panel] += dots * Floats(x[row][block].scale);
    });
    LAMINA_UNROLL
    for (int row = 0; row < Rows; ++row) x_sums[row] += x[row][block].sum;
  }
  LAMINA_UNROLL
  for (int panel = 0; panel < Panels; ++panel) {
    const GroupHeader& group = header(panel);
    LAMINA_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const Floats centred = fnma(group.zeros, Floats(x_sums[row]), sums[row][panel]);
      totals[row][panel] = fma(group.scales, centred, totals[row][panel]);
    }
  }
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
