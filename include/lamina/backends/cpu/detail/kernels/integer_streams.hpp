#pragma once

#include <algorithm>

#include <lamina/backends/cpu/detail/kernels/integer_dot.hpp>
#include <lamina/backends/cpu/detail/kernels/product_tasks.hpp>

// Integer weights times a few rows of bytes: bound by memory, so several distant panels are read at once, as packed.
namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

/// Beyond 24 rows it pays to unpack the codes once for all rows, as the tiles do. AVX-512 hides the unpacking of whole
/// bytes and half bytes behind its dot products, so it streams those for any number of rows.
inline bool streams_faster(const Products& products) {
  const auto cheap = [](const Product<Cpu>& product) { return codes_of(*product.weights)->bits() >= 4; };
  return products.x.rows() <= 24 || (kLanes == 16 && std::ranges::all_of(products.each, cheap));
}

template <int Bits, bool PlainBlocks, int Rows, int Panels>
[[gnu::flatten]] void stream_panels(const PackedCodes& weights, const std::byte* const (&panels)[Panels],
                                    Strided<const ByteBlock> x, Floats (&result)[Rows][Panels]) {
  constexpr Index block_bytes = Bits * sizeof(Ints);
  const GroupPlan& plan = weights.plan();
  Floats totals[Rows][Panels];
  LAMINA_UNROLL
  for (int at = 0; at < Rows * Panels; ++at) totals[at / Panels][at % Panels] = Floats(0.0F);
  for (Index group = 0, offset = 0; group < plan.groups(); ++group) {
    const Index count = PlainBlocks ? 1 : plan.first_block[group + 1] - plan.first_block[group];
    const auto header = [&](int panel) {
      return GroupHeader{weights.scales(panels[panel] + offset), weights.zeros(panels[panel] + offset)};
    };
    if constexpr (PlainBlocks) {
      add_plain_block<Bits, Bits>(totals, panels, offset + weights.header_bytes(), x, header);
    } else {
      add_group<Bits, Bits>(totals, panels, offset + weights.header_bytes(), block_bytes, count, x, header);
    }
    offset += weights.header_bytes() + count * block_bytes;
    x.data += count;
  }
  LAMINA_UNROLL
  for (int at = 0; at < Rows * Panels; ++at) result[at / Panels][at % Panels] = totals[at / Panels][at % Panels];
}

/// x has its rows padded to a multiple of Rows.
template <int Bits, int Rows, int Panels>
void stream_codes(const Share& share, Strided<const ByteBlock> x) {
  const PackedCodes& weights = *codes_of(*share.product.weights);
  const Index count = ceil_div(share.outputs, kLanes);
  const Index distance = ceil_div(count, Panels);
  for (Index first = 0; first < distance; ++first) {
    const std::byte* panels[Panels];
    for (int panel = 0; panel < Panels; ++panel) {
      panels[panel] = weights.panel(share.first_output / kLanes + std::min(first + panel * distance, count - 1));
    }
    for (Index row = 0; row < share.rows; row += Rows) {
      Floats sums[Rows][Panels];
      const auto stream = weights.plain_blocks() ? stream_panels<Bits, Bits >= 4, Rows, Panels>
                                                 : stream_panels<Bits, false, Rows, Panels>;
      stream(weights, panels, {x[row], x.stride}, sums);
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
  visit_bits(codes_of(*share.product.weights)->bits(), [&](auto bits) {
    if (share.rows == 1) return stream_codes<bits(), 1, 4>(share, x);
    if (share.rows == 2) return stream_codes<bits(), 2, 2>(share, x);
    stream_codes<bits(), 4, kLanes == 16 ? 4 : 2>(share, x);
  });
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
