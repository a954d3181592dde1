#pragma once

#include <lamina/backends/cpu/detail/kernels/simd.hpp>

// Loops that find the limits of the machine.
namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

/// Does nothing but read `size` floats, as `Streams` runs at once.
template <int Streams>
float read_runs(const float* data, Index size) {
  constexpr Index line = kCacheLine / sizeof(float);
  const Index length = size / Streams;
  Floats sums[Streams];
  LAMINA_UNROLL
  for (Floats& sum : sums) sum = Floats(0.0F);
  for (Index at = 0; at + line <= length; at += line) {
    LAMINA_UNROLL
    for (int stream = 0; stream < Streams; ++stream) {
      prefetch(data + stream * length + at, kReadAhead);
      sums[stream] += load(data + stream * length + at);
    }
  }
  LAMINA_UNROLL
  for (int stream = 1; stream < Streams; ++stream) sums[0] += sums[stream];
  return sum_of(sums[0]);
}

/// `streams` is 1, 2, 4 or 8.
inline float read_streams(const float* data, Index size, int streams) {
  return (streams == 1   ? read_runs<1>
          : streams == 2 ? read_runs<2>
          : streams == 4 ? read_runs<4>
                         : read_runs<8>)(data, size);
}

inline constexpr int kChains = 2 * kTileRows;

/// Does nothing but `rounds` multiply-adds on each of kChains independent vectors, which start from
/// `values` and end in its first. Returns the number of operations.
inline Index multiply_add_chains(float* values, Index rounds) {
  const Floats factor = load(values) * Floats(0.5F);
  const Floats shift = load(values + kLanes);
  Floats chains[kChains];
  LAMINA_UNROLL
  for (int at = 0; at < kChains; ++at) chains[at] = load(values + at);
  for (Index round = 0; round < rounds; ++round) {
    LAMINA_UNROLL
    for (Floats& chain : chains) chain = fma(chain, factor, shift);
  }
  LAMINA_UNROLL
  for (int at = 1; at < kChains; ++at) chains[0] += chains[at];
  values[0] = sum_of(chains[0]);
  return 2 * rounds * kChains * kLanes;
}

/// The same for the dot product of bytes that 4-bit weights use. Each sum is its own operand too, or a compiler would
/// multiply only once.
inline Index byte_dot_chains(float* values, Index rounds) {
  const Ints codes = bits_as<Ints>(load(values)) & Ints(0x0F0F0F0F);
  Ints chains[kChains];
  LAMINA_UNROLL
  for (int at = 0; at < kChains; ++at) chains[at] = bits_as<Ints>(load(values + at));
  for (Index round = 0; round < rounds; ++round) {
    LAMINA_UNROLL
    for (Ints& chain : chains) chain = held(NarrowDot::add(chain, codes, chain));
  }
  LAMINA_UNROLL
  for (int at = 1; at < kChains; ++at) chains[0] ^= chains[at];
  values[0] = sum_of(xsimd::to_float(chains[0])) * 0x1p-36F;
  return 2 * rounds * kChains * Index{sizeof(Ints)};
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
