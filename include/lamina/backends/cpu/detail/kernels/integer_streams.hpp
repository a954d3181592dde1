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
    const auto dot = [&](Index block, auto use) {
      dot_block<Bits, Bits, Rows>(panels, offset + weights.header_bytes() + block * block_bytes,
                                  {x.data + block, x.stride}, use);
    };
    PlainBlocks ? add_plain_block<Bits>(totals, x, header, dot) : add_group<Bits>(totals, count, x, header, dot);
    offset += weights.header_bytes() + count * block_bytes;
    x.data += count;
  }
  LAMINA_UNROLL
  for (int at = 0; at < Rows * Panels; ++at) result[at / Panels][at % Panels] = totals[at / Panels][at % Panels];
}

/// Finishes `Rows` rows from `row` on, for the kStreams panels from `first` on, which lie `distance` apart.
template <int Bits, int Rows, int Panels>
void stream_rows(const Share& share, Strided<const ByteBlock> x, Index row, Index first, Index distance) {
  const PackedCodes& weights = *codes_of(*share.product.weights);
  const Index count = ceil_div(share.outputs, kLanes);
  const auto stream =
      weights.plain_blocks() ? stream_panels<Bits, Bits >= 4, Rows, Panels> : stream_panels<Bits, false, Rows, Panels>;
  for (Index lead = first; lead < std::min(count, first + kStreams * distance); lead += Panels * distance) {
    const std::byte* panels[Panels];
    for (int panel = 0; panel < Panels; ++panel) {
      panels[panel] = weights.panel(share.first_output / kLanes + std::min(lead + panel * distance, count - 1));
    }
    Floats sums[Rows][Panels];
    stream(weights, panels, {x[row], x.stride}, sums);
    for (Index at = 0; at < Rows; ++at) {
      for (Index panel = 0, output = lead * kLanes; panel < Panels && output < share.outputs; ++panel) {
        share.finish(row + at, output, sums[at][panel], share.outputs - output);
        output += distance * kLanes;
      }
    }
  }
}

/// The first rows bring kStreams panels in from memory, and any others find them in the cache.
inline void stream_codes_share(const Share& share, Strided<const ByteBlock> x) {
  const Index distance = ceil_div(share.outputs, kStreams * kLanes);
  visit_bits(codes_of(*share.product.weights)->bits(), [&](auto bits) {
    for (Index first = 0; first < distance; ++first) {
      Index row = 0;
      const auto take = [&]<int Rows, int Panels>() {
        for (; row + Rows <= share.rows; row += Rows) stream_rows<bits(), Rows, Panels>(share, x, row, first, distance);
      };
      take.template operator()<4, kLanes == 16 ? 4 : 2>();
      take.template operator()<2, 4>();
      take.template operator()<1, 4>();
    }
  });
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
