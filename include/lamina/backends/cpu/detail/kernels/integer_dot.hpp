#pragma once

#include <cstring>
#include <type_traits>

#include <lamina/backends/cpu/detail/kernels/byte_blocks.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

/// The layout of codes of any width that have been unpacked into the cache, a byte each.
inline constexpr int kUnpacked = 0;

/// Four bytes in every lane. They are broadcast as a float, which on Zen is a plain load and leaves the vector units
/// free.
LAMINA_INLINE Ints broadcast_word(const void* from) {
  float word = 0.0F;
  std::memcpy(&word, from, sizeof(word));
  return bits_as<Ints>(held(Floats(word)));
}

/// The dot products that dot_block's sums stand for.
template <int Bits>
LAMINA_INLINE Floats dots_in(Ints sums) {
  return xsimd::to_float(Bits == 8 ? sums : NarrowDot::total(sums));
}

/// Calls `use(row, panel, sums)` with the integer sums of one block, for each row and panel.
/// The codes have `Bits` bits, and are laid out as codes of `Layout` bits.
template <int Bits, int Layout, int Rows, int Panels>
LAMINA_INLINE void dot_block(const std::byte* const (&panels)[Panels], Index offset, Strided<const ByteBlock> x,
                             auto use) {
  using Dot = std::conditional_t<Bits == 8, WideDot, NarrowDot>;
  constexpr int stored_bits = Layout == kUnpacked ? 8 : Layout;
  constexpr bool in_halves = Bits == 8 && WideDot::kShort;
  // The long blocks of AVX-512 are left to the processor's own prefetcher, which a burst of requests only hinders.
  if constexpr (Bits == Layout && kLanes < 16) {
    LAMINA_UNROLL
    for (const std::byte* panel : panels) prefetch(panel + offset, kReadAhead, Bits * sizeof(Ints) + 32);
  }
  Ints sums[Rows][Panels];
  Ints first_half[Rows][Panels];
  LAMINA_UNROLL
  for (int at = 0; at < Rows * Panels; ++at) sums[at / Panels][at % Panels] = first_half[at / Panels][at % Panels] = 0;
  LAMINA_UNROLL_STEPS
  for (int step = 0; step < kSteps; ++step) {
    const bool fresh = step == 0 || (in_halves && step == kSteps / 2);
    Ints codes[Panels];
    LAMINA_UNROLL
    for (int panel = 0; panel < Panels; ++panel)
      codes[panel] = held(codes_at<stored_bits>(panels[panel] + offset, step));
    LAMINA_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const Ints four = broadcast_word(x[row]->codes.data() + 4 * step);
      const Ints start = in_halves && fresh ? broadcast_word(x[row]->starts.data() + step / 2) : Ints(0);
      LAMINA_UNROLL
      for (int panel = 0; panel < Panels; ++panel) {
        Ints& sum = sums[row][panel];
        sum = held(Dot::add(fresh ? start : sum, codes[panel], four));
        if (in_halves && step == kSteps / 2 - 1) first_half[row][panel] = held(Dot::total(sum));
      }
    }
  }
  LAMINA_UNROLL
  for (int row = 0; row < Rows; ++row) {
    LAMINA_UNROLL
    for (int panel = 0; panel < Panels; ++panel) {
      use(row, panel, in_halves ? first_half[row][panel] + Dot::total(sums[row][panel]) : sums[row][panel]);
    }
  }
}

/// A group's scales and zero points for one panel.
struct GroupHeader {
  Floats scales;
  Floats zeros;
};

/// Adds the products of one of PackedCodes::plain_blocks to `totals`. The zero point's term is the same for all panels,
/// which saves each a multiplication.
template <int Bits, int Rows, int Panels>
LAMINA_INLINE void add_plain_block(Floats (&totals)[Rows][Panels], Strided<const ByteBlock> x, auto header, auto dot) {
  dot(0, [&](int row, int panel, Ints sums) {
    const Floats centred = fms(dots_in<Bits>(sums), Floats(x[row]->scale), header(0).zeros * Floats(x[row]->sum));
    totals[row][panel] = fma(header(panel).scales, centred, totals[row][panel]);
  });
}

/// Adds the products of `count` blocks of one group to `totals`. `header(panel)` gives a GroupHeader, and
/// `dot(block, use)` does what dot_block does.
template <int Bits, int Rows, int Panels>
LAMINA_INLINE void add_group(Floats (&totals)[Rows][Panels], Index count, Strided<const ByteBlock> x, auto header,
                             auto dot) {
  Floats sums[Rows][Panels];
  float x_sums[Rows];
  LAMINA_UNROLL
  for (int row = 0; row < Rows; ++row) {
    x_sums[row] = 0.0F;
    LAMINA_UNROLL
    for (Floats& sum : sums[row]) sum = Floats(0.0F);
  }
  for (Index block = 0; block < count; ++block) {
    dot(block, [&](int row, int panel, Ints of_block) {
      sums[row][panel] += dots_in<Bits>(of_block) * Floats(x[row][block].scale);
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
