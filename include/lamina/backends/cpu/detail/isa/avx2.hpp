#pragma once

#include <lamina/backends/cpu/detail/isa/name.hpp>

#ifdef LAMINA_CPU_AVX2

#include <string_view>

#include <immintrin.h>

#include <lamina/backends/cpu/detail/isa/vectors.hpp>
#include <lamina/core/dtype.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr int kRegisters = 16;

LAMINA_INLINE Floats load(const Half* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

LAMINA_INLINE Floats load(const BFloat* from) {
  const __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  return _mm256_castsi256_ps(_mm256_slli_epi32(words, 16));
}

LAMINA_INLINE Floats load(const std::int8_t* from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
}

LAMINA_INLINE void store(Half* to, Floats values) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

#ifdef __AVXVNNI__
inline constexpr std::string_view kInstructionSet = "AVX2 with VNNI";

struct NarrowDot : WholeSums<0> {
  LAMINA_INLINE static Ints add(Ints sum, Ints codes, Ints x) { return _mm256_dpbusd_avx_epi32(sum, codes, x); }
};

using WideDot = NarrowDot;
#else
inline constexpr std::string_view kInstructionSet = "AVX2";

/// Sixteen products of at most 15 * 127 fit in 16 bits, so the sums are widened once a block.
struct NarrowDot {
  LAMINA_INLINE static Ints add(Ints sum, Ints codes, Ints x) {
    return _mm256_add_epi16(sum, _mm256_maddubs_epi16(codes, x));
  }
  LAMINA_INLINE static Ints total(Ints sum) { return _mm256_madd_epi16(sum, _mm256_set1_epi16(1)); }
};

using WideDot = ShortSums<NarrowDot>;
#endif

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
#endif
