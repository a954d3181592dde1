#pragma once

#include <lamina/backends/cpu/detail/isa/avx512.hpp>
#include <lamina/backends/cpu/detail/isa/matrix_unit.hpp>

#ifdef LAMINA_CPU_AMX

// The shuffles that bring values into the matrix unit's layout.
namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

/// Each lane becomes a pair of BF16 values, one from each.
LAMINA_INLINE Floats round_to_pairs(Floats first, Floats second) {
  const __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  const Ints order = Ints(lanes) + ((Ints(lanes) + Ints(16)) << 16);
  return bits_as<Floats>(Ints(_mm512_permutexvar_epi16(order, bits_as<Ints>(BFloatPairs::round(first, second)))));
}

/// Byte `which` of each lane.
LAMINA_INLINE Floats byte_as_float(Ints words, int which) {
  const Ints order = Ints(_mm512_set4_epi32(12, 8, 4, 0)) + Ints(which - 256);
  return xsimd::to_float(Ints(_mm512_shuffle_epi8(words, order)));
}

LAMINA_INLINE void transpose(Floats (&square)[kLanes]) {
  const Ints lower = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  LAMINA_UNROLL
  for (int round = 0; round < 4; ++round) {
    Floats zipped[kLanes];
    LAMINA_UNROLL
    for (int at = 0; at < kLanes; ++at)
      zipped[at] = _mm512_permutex2var_ps(square[at / 2], lower + Ints(at % 2 * 8), square[at / 2 + 8]);
    LAMINA_UNROLL
    for (int at = 0; at < kLanes; ++at) square[at] = zipped[at];
  }
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
#endif
