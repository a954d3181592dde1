#pragma once

#include <lamina/backends/cpu/detail/isa/amx.hpp>
#include <lamina/backends/cpu/detail/isa/avx2.hpp>
#include <lamina/backends/cpu/detail/isa/avx512.hpp>
#include <lamina/backends/cpu/detail/isa/neon.hpp>

// The portable fallback, for any other processor that xsimd has vectors for.
#ifdef LAMINA_CPU_PORTABLE

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include <lamina/backends/cpu/detail/isa/vectors.hpp>
#include <lamina/core/dtype.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr std::string_view kInstructionSet = "portable";
inline constexpr int kRegisters = 16;

/// Each 16-bit value in the upper half of a lane.
LAMINA_INLINE Ints load_upper_halves(const void* from) {
  using Narrow [[gnu::vector_size(2 * kLanes)]] = std::uint16_t;
  using Wide [[gnu::vector_size(4 * kLanes)]] = std::uint32_t;
  Narrow values;
  std::memcpy(&values, from, sizeof(values));
  return reinterpret_cast<Ints::register_type>(__builtin_convertvector(values, Wide) << 16);
}

LAMINA_INLINE Floats load(const BFloat* from) { return bits_as<Floats>(load_upper_halves(from)); }

LAMINA_INLINE Floats load(const std::int8_t* from) {
  std::array<float, kLanes> values;
  std::copy_n(from, kLanes, values.begin());
  return Floats::load_unaligned(values.data());
}

/// As to_float(Half), a vector at a time.
LAMINA_INLINE Floats load(const Half* from) {
  const Ints bits = load_upper_halves(from);
  const Ints exponent = bits & Ints(0x7C000000);
  const Ints sign = bits & Ints(INT32_MIN);
  const Ints rebias(112 << 23);
  const Ints normal = ((bits ^ sign) >> 3) + rebias + xsimd::select(exponent == Ints(0x7C000000), rebias, Ints(0));
  const Ints subnormal = bits_as<Ints>(bits_as<Floats>(normal + Ints(1 << 23)) - Floats(0x1p-14F));
  return bits_as<Floats>(xsimd::select(exponent == Ints(0), subnormal, normal) | sign);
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
