#pragma once

#include <lamina/backends/cpu/detail/isa/name.hpp>

#ifdef LAMINA_CPU_AVX512

#include <string_view>

// g++ 12.2 warns of the vectors that its own AVX-512 intrinsics leave undefined on purpose.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include <lamina/backends/cpu/detail/isa/vectors.hpp>
#include <lamina/core/dtype.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr int kRegisters = 32;

// xsimd 8 leaves these as a product and a sum, which clang does not fuse.
LAMINA_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
LAMINA_INLINE Floats fms(Floats a, Floats b, Floats c) { return _mm512_fmsub_ps(a, b, c); }
LAMINA_INLINE Floats fnma(Floats a, Floats b, Floats c) { return _mm512_fnmadd_ps(a, b, c); }

LAMINA_INLINE Floats load(const Half* from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}

LAMINA_INLINE Floats load(const BFloat* from) {
  const __m512i words = _mm512_cvtepu16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
  return _mm512_castsi512_ps(_mm512_slli_epi32(words, 16));
}

LAMINA_INLINE Floats load(const std::int8_t* from) {
  return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}

LAMINA_INLINE void store(Half* to, Floats values) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

#ifdef __AVX512BF16__
#define LAMINA_HAS_BFLOAT_PAIRS

/// Each lane of an operand holds two BF16 values.
struct BFloatPairs {
  /// On Zen the instruction does twice the work of a multiply-add in the same time. Only AMD's processors have SSE4a;
  /// the others keep float32, as it has not been timed on them. Asking at run time lets these kernels serve Ice Lake
  /// too.
  static bool faster() { return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_supports("sse4a"); }

  LAMINA_INLINE static Floats round(Floats first, Floats second) {
    return reinterpret_cast<__m512>(_mm512_cvtne2ps_pbh(second, first));
  }
  LAMINA_INLINE static Floats add(Floats sum, Floats a, Floats b) {
    return _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(a.data), reinterpret_cast<__m512bh>(b.data));
  }
};
#endif

#ifdef __AVX512VNNI__
#ifdef LAMINA_CPU_AMX
inline constexpr std::string_view kInstructionSet = "AVX-512 with VNNI and AMX";
#else
inline constexpr std::string_view kInstructionSet = "AVX-512 with VNNI";
#endif

struct NarrowDot : WholeSums<0> {
  LAMINA_INLINE static Ints add(Ints sum, Ints codes, Ints x) { return _mm512_dpbusd_epi32(sum, codes, x); }
};

using WideDot = NarrowDot;
#else
inline constexpr std::string_view kInstructionSet = "AVX-512";

/// The same sums as with AVX2; see there for why they cannot saturate.
struct NarrowDot {
  LAMINA_INLINE static Ints add(Ints sum, Ints codes, Ints x) {
    return _mm512_add_epi16(sum, _mm512_maddubs_epi16(codes, x));
  }
  LAMINA_INLINE static Ints total(Ints sum) { return _mm512_madd_epi16(sum, _mm512_set1_epi16(1)); }
};

using WideDot = ShortSums<NarrowDot>;
#endif

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
#endif
