#pragma once

#include <algorithm>

#include <lamina/backends/cpu/integer_dot.hpp>
#include <lamina/backends/cpu/product_tasks.hpp>

// Integer weights times a few rows of bytes: bound by memory, so several distant panels are read at once, as packed.
namespace lamina::detail::cpu {

template <int Bits, int Rows, int Panels>
[[gnu::flatten]] void stream_panels(const PackedCodes& weights, const std::byte* const (&panels)[Panels], Strided<const ByteBlock> x,
                   Floats (&result)[Rows][Panels]) {
  constexpr Index block_bytes = Bits * sizeof(Ints);
  const GroupPlan& plan = weights.plan();
  Floats totals[Rows][Panels];
  LAMINA_UNROLL
  for (int at = 0; at < Rows * Panels; ++at) totals[at / Panels][at % Panels] = Floats(0.0F);
  Index offset = 0;
  Index block = 0;
  for (Index group = 0; group < plan.groups(); ++group) {
    const Index header = offset;
    offset += weights.header_bytes();
    Floats sums[Rows][Panels];
    float x_sums[Rows]{};
    LAMINA_UNROLL
    for (int at = 0; at < Rows * Panels; ++at) sums[at / Panels][at % Panels] = Floats(0.0F);
    for (; block < plan.first_block[group + 1]; ++block, offset += block_bytes) {
      LAMINA_UNROLL
      for (const std::byte* panel : panels) prefetch(panel + offset, kReadAhead, block_bytes + 32);
      dot_block<Bits, Bits, Rows>(panels, offset, {x.data + block, x.stride}, [&](int row, int panel, Floats dots) {
        sums[row][panel] = xsimd::fma(dots, Floats(x[row][block].scale), sums[row][panel]);
      });
      LAMINA_UNROLL
      for (int row = 0; row < Rows; ++row) x_sums[row] += x[row][block].sum;
    }
    LAMINA_UNROLL
    for (int panel = 0; panel < Panels; ++panel) {
      const Floats scales = weights.scales(panels[panel] + header);
      Floats zeros = weights.zeros(panels[panel] + header);
      if constexpr (kCodeBias<Bits> != 0) zeros += Floats(kCodeBias<Bits>);
      LAMINA_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const Floats centred = xsimd::fnma(zeros, Floats(x_sums[row]), sums[row][panel]);
        totals[row][panel] = xsimd::fma(scales, centred, totals[row][panel]);
      }
    }
  }
  LAMINA_UNROLL
  for (int at = 0; at < Rows * Panels; ++at) result[at / Panels][at % Panels] = totals[at / Panels][at % Panels];
}

/// x has its rows padded to a multiple of Rows.
template <int Bits, int Rows, int Panels>
void stream_codes(const Share& share, Strided<const ByteBlock> x) {
  const PackedCodes& weights = *share.product.weights->codes();
  const Index count = ceil_div(share.outputs, kLanes);
  const Index distance = ceil_div(count, Panels);
  for (Index first = 0; first < distance; ++first) {
    const std::byte* panels[Panels];
    for (int panel = 0; panel < Panels; ++panel) {
      panels[panel] = weights.panel(share.first_output / kLanes + std::min(first + panel * distance, count - 1));
    }
    for (Index row = 0; row < share.rows; row += Rows) {
      Floats sums[Rows][Panels];
      stream_panels<Bits>(weights, panels, {x[row], x.stride}, sums);
      for (Index at = 0; at < std::min<Index>(Rows, share.rows - row); ++at) {
        for (Index panel = 0, output = first * kLanes; panel < Panels && output < share.outputs; ++panel) {
          share.finish(row + at, output, sums[at][panel], share.outputs - output);
          output += distance * kLanes;
        }
      }
    }
  }
}

inline void stream_codes_share(const Share& share, Strided<const ByteBlock> x) {
  visit_bits(share.product.weights->codes()->bits(), [&](auto bits) {
    if (share.rows == 1) return stream_codes<bits(), 1, 4>(share, x);
    stream_codes<bits(), 2, 2>(share, x);
  });
}

}  // namespace lamina::detail::cpu
