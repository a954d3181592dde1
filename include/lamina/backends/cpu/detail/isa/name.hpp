#pragma once

// Which kernels this unit's flags select. Their namespace, LAMINA_CPU_ISA, keeps them apart from those of other sets.
#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512CD__)
#define LAMINA_CPU_AVX512
#if defined(__AMX_BF16__) && defined(__AVX512BF16__) && defined(__AVX512VNNI__) && defined(__linux__)
#define LAMINA_CPU_AMX
#define LAMINA_CPU_ISA avx512_amx
#elif defined(__AVX512VNNI__)
#define LAMINA_CPU_ISA avx512_vnni
#else
#define LAMINA_CPU_ISA avx512
#endif
#elif defined(__AVX2__) && defined(__F16C__) && !defined(__AVX512F__)
#define LAMINA_CPU_AVX2
#ifdef __AVXVNNI__
#define LAMINA_CPU_ISA avx2_vnni
#else
#define LAMINA_CPU_ISA avx2
#endif
#elif defined(__aarch64__)
#define LAMINA_CPU_NEON
#ifdef __ARM_FEATURE_DOTPROD
#define LAMINA_CPU_ISA neon_dotprod
#else
#define LAMINA_CPU_ISA neon
#endif
#else
#define LAMINA_CPU_PORTABLE
#define LAMINA_CPU_ISA baseline
#endif
