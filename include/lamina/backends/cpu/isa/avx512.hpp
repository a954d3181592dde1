#pragma once

#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512CD__)
#define LAMINA_HAS_ISA_HEADER

#include <string_view>

#include <immintrin.h>

#include <lamina/backends/cpu/isa/vectors.hpp>
#include <lamina/core/dtype.hpp>

namespace lamina::detail::cpu {

inline constexpr int kRegisters = 32;

LAMINA_INLINE Floats load(const Half* from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}

LAMINA_INLINE Floats load(const BFloat* from) {
  const __m512i words = _mm512_cvtepu16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
  return _mm512_castsi512_ps(_mm512_slli_epi32(words, 16));
}

LAMINA_INLINE void store(Half* to, Floats values) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

#ifdef __AVX512VNNI__
inline constexpr std::string_view kInstructionSet = "AVX-512 with VNNI";

struct NarrowDot {
  __m512i sum = _mm512_setzero_si512();
  LAMINA_INLINE void add(Ints codes, Ints x) { sum = _mm512_dpbusd_epi32(sum, codes, x); }
  LAMINA_INLINE Ints total() const { return sum; }
};

struct WideDot : NarrowDot {
  static constexpr int kBias = 128;
  LAMINA_INLINE void add(Ints codes, Ints x) { NarrowDot::add(_mm512_xor_si512(codes, _mm512_set1_epi8(-128)), x); }
};
#else
inline constexpr std::string_view kInstructionSet = "AVX-512";

/// The same sums as with AVX2; see there for why they cannot saturate.
struct NarrowDot {
  __m512i sum = _mm512_setzero_si512();
  LAMINA_INLINE void add(Ints codes, Ints x) { sum = _mm512_add_epi16(sum, _mm512_maddubs_epi16(codes, x)); }
  LAMINA_INLINE Ints total() const { return _mm512_madd_epi16(sum, _mm512_set1_epi16(1)); }
};

struct WideDot {
  static constexpr int kBias = 0;
  __m512i sum = _mm512_setzero_si512();
  LAMINA_INLINE void add(Ints codes, Ints x) {
    const __m512i turned = _mm512_mask_sub_epi8(x, _mm512_movepi8_mask(codes), _mm512_setzero_si512(), x);
    const __m512i pairs = _mm512_maddubs_epi16(_mm512_abs_epi8(codes), turned);
    sum = _mm512_add_epi32(sum, _mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
  }
  LAMINA_INLINE Ints total() const { return sum; }
};
#endif

}  // namespace lamina::detail::cpu
#endif
