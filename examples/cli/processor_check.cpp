// Says so if the processor lacks an instruction set that the program was built for. It runs before any other
// initialiser, and uses only baseline instructions itself.
#include <cstdio>
#include <cstdlib>

#if defined(__x86_64__)
#define LAMINA_BASELINE __attribute__((target("arch=x86-64")))
#define LAMINA_DEMAND(feature) demand(__builtin_cpu_supports(feature), feature)
#else
#define LAMINA_BASELINE
#endif
#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace {

[[maybe_unused]] LAMINA_BASELINE void demand(bool present, const char* feature) {
  if (present) return;
  std::fputs("lamina: this program was built for a processor with ", stderr);
  std::fputs(feature, stderr);
  std::fputs(", which this one lacks; build it here, or with other LAMINA_NATIVE_FLAGS\n", stderr);
  std::_Exit(1);
}

__attribute__((constructor(101))) LAMINA_BASELINE void check_processor() {
#ifdef __x86_64__
  __builtin_cpu_init();
#endif
#ifdef __SSE4_2__
  LAMINA_DEMAND("sse4.2");
#endif
#ifdef __AVX__
  LAMINA_DEMAND("avx");
#endif
#ifdef __AVX2__
  LAMINA_DEMAND("avx2");
#endif
#ifdef __FMA__
  LAMINA_DEMAND("fma");
#endif
#ifdef __AVXVNNI__
  LAMINA_DEMAND("avxvnni");
#endif
#ifdef __AVX512BW__
  LAMINA_DEMAND("avx512bw");
#endif
#ifdef __AVX512VNNI__
  LAMINA_DEMAND("avx512vnni");
#endif
#if defined(__ARM_FEATURE_DOTPROD) && defined(__linux__)
  demand((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0, "dotprod");
#endif
}

}  // namespace
