#pragma once

// Included before everything else, this makes a unit take its AVX-512 paths on a processor with only AVX2. The
// compiler's own header declares every instruction, and SIMDe replaces those that lamina and xsimd use.
#if defined(__AVX2__) && defined(__F16C__) && !defined(__AVX512F__) && !defined(__clang__)
#pragma GCC system_header
#include <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// What SIMDe 0.7 lacks, or aliases wrongly.
#define LAMINA_LANES(To, From, Register, x) \
  __builtin_convertvector(reinterpret_cast<From>(static_cast<Register>(x)), To)
#undef _mm512_cvtps_ph
#undef _mm512_madd_epi16
#undef _mm512_srai_epi32
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_cvtph_ps(x) LAMINA_LANES(__v16sf, __v16hf, __m256i, x)
#define _mm512_cvtps_ph(x, mode) (__m256i) LAMINA_LANES(__v16hf, __v16sf, __m512, x)
#define _mm512_cvtepu16_epi32(x) (__m512i) LAMINA_LANES(__v16si, __v16hu, __m256i, x)
#define _mm512_cvtepi8_epi32(x) (__m512i) LAMINA_LANES(__v16si, __v16qs, __m128i, x)
#define _mm512_cvttps_epi32(x) (__m512i) LAMINA_LANES(__v16si, __v16sf, __m512, x)
#define _mm512_cvtepi32_ps(x) LAMINA_LANES(__v16sf, __v16si, __m512i, x)
#define _mm512_srai_epi32(x, count) (__m512i)((__v16si) static_cast<__m512i>(x) >> (count))
#define asm(...)  // No register holds such a vector here.

#define EIGEN_DONT_VECTORIZE
#define __AVX512F__ 1
#define __AVX512CD__ 1
#define __AVX512DQ__ 1
#define __AVX512BW__ 1
#ifndef LAMINA_WITHOUT_VNNI
#define __AVX512VNNI__ 1
#define __AVX512BF16__ 1
#define __AMX_BF16__ 1
#include "simulated_amx.hpp"
#endif
#endif
