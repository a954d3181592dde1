#pragma once

#include <lamina/backends/cpu/detail/isa/avx2.hpp>
#include <lamina/backends/cpu/detail/isa/avx512.hpp>
#include <lamina/backends/cpu/detail/isa/neon.hpp>

// The portable fallback, for any other processor that xsimd has vectors for.
#ifdef LAMINA_CPU_PORTABLE

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include <lamina/backends/cpu/detail/isa/vectors.hpp>
#include <lamina/core/dtype.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr std::string_view kInstructionSet = "portable";
inline constexpr int kRegisters = 16;

template <class T>
  requires(sizeof(T) == 2)
Floats load(const T* from) {
  std::array<float, kLanes> values;
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = to_float(from[lane]);
  return Floats::load_unaligned(values.data());
}

inline void store(Half* to, Floats values) {
  for (const float value : std::bit_cast<std::array<float, kLanes>>(values)) *to++ = to_half(value);
}

/// Multiplies the even and the odd bytes as 16-bit lanes, which every vector unit can.
struct WideDot : WholeSums<128> {
  LAMINA_INLINE static Ints add(Ints sum, Ints codes, Ints x) {
    const auto a = bits_as<xsimd::batch<std::int16_t>>(codes);
    const auto b = bits_as<xsimd::batch<std::int16_t>>(x);
    const auto pairs = bits_as<Ints>((a >> 8) * (b >> 8) + (a << 8 >> 8) * (b << 8 >> 8));
    return sum + (pairs >> 16) + (pairs << 16 >> 16);
  }
};

using NarrowDot = WideDot;

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
#endif
