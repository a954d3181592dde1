#pragma once

#if defined(__AVX2__) && defined(__F16C__) && !defined(__AVX512F__)
#define LAMINA_HAS_ISA_HEADER

#include <string_view>

#include <immintrin.h>

#include <lamina/backends/cpu/isa/vectors.hpp>
#include <lamina/core/dtype.hpp>

namespace lamina::detail::cpu {

inline constexpr int kRegisters = 16;

LAMINA_INLINE Floats load(const Half* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

LAMINA_INLINE Floats load(const BFloat* from) {
  const __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  return _mm256_castsi256_ps(_mm256_slli_epi32(words, 16));
}

LAMINA_INLINE void store(Half* to, Floats values) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

#ifdef __AVXVNNI__
inline constexpr std::string_view kInstructionSet = "AVX2 with VNNI";

struct NarrowDot {
  __m256i sum = _mm256_setzero_si256();
  LAMINA_INLINE void add(Ints codes, Ints x) { sum = _mm256_dpbusd_avx_epi32(sum, codes, x); }
  LAMINA_INLINE Ints total() const { return sum; }
};

struct WideDot : NarrowDot {
  static constexpr int kBias = 128;
  LAMINA_INLINE void add(Ints codes, Ints x) { NarrowDot::add(_mm256_xor_si256(codes, _mm256_set1_epi8(-128)), x); }
};
#else
inline constexpr std::string_view kInstructionSet = "AVX2";

/// Sixteen products of at most 15 * 127 fit in 16 bits, so the sums are widened once a block.
struct NarrowDot {
  __m256i sum = _mm256_setzero_si256();
  LAMINA_INLINE void add(Ints codes, Ints x) {
    sum = _mm256_add_epi16(sum, _mm256_maddubs_epi16(codes, x));
    asm("" : "+x"(sum));  // Or the adds are regrouped, and their terms spilled.
  }
  LAMINA_INLINE Ints total() const { return _mm256_madd_epi16(sum, _mm256_set1_epi16(1)); }
};

/// The sign moves to the activation: two products of at most 128 * 127 do not saturate, where 255 * 127 would.
struct WideDot {
  static constexpr int kBias = 0;
  __m256i sum = _mm256_setzero_si256();
  LAMINA_INLINE void add(Ints codes, Ints x) {
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(codes), _mm256_sign_epi8(x, codes));
    sum = _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    asm("" : "+x"(sum));
  }
  LAMINA_INLINE Ints total() const { return sum; }
};
#endif

}  // namespace lamina::detail::cpu
#endif
