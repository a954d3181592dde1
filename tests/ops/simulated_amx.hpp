#pragma once

// The arithmetic of AMX and of AVX-512's BF16 instructions in plain C++, for simde_avx512.hpp.
#include <bit>
#include <cstdint>
#include <cstdlib>

#include <immintrin.h>

#include <lamina/core/types.hpp>

#define LAMINA_SIMULATED_MATRIX_UNIT

namespace lamina::detail::cpu {

/// Each lane of `a` and `b` holds a pair of BF16 values.
template <class Sums, class Words>
[[gnu::always_inline]] inline Sums add_pair_products(Sums sums, Words a, Words b) {
  return sums + Sums(a << 16) * Sums(b << 16) + Sums(a & 0xffff0000U) * Sums(b & 0xffff0000U);
}

inline __v32hu round_to_bfloats(__m512 second, __m512 first) {
  __v32hu rounded{};
  for (int at = 0; at < 32; ++at) {
    const auto bits = std::bit_cast<std::uint32_t>(float{at < 16 ? first[at] : second[at - 16]});
    const bool nan = (bits & 0x7fffffffU) > 0x7f800000U;
    rounded[at] = nan ? bits >> 16 | 0x40U : (bits + 0x7fffU + (bits >> 16 & 1U)) >> 16;
  }
  return rounded;
}

/// With LAMINA_TEST_REFUSE_AMX set, it acts as when Linux refuses the unit: to use it is fatal.
class MatrixUnit {
 public:
  static constexpr Index kSide = 32;
  static constexpr Index kStep = 16;

  static bool granted() { return std::getenv("LAMINA_TEST_REFUSE_AMX") == nullptr; }

  MatrixUnit() {
    if (!granted()) std::abort();
  }

  void multiply(float* sums, bool fresh, const float* a, Index a_stride, const float* b, Index steps,
                auto& meanwhile) const {
    for (Index at = 0; at < kSide * kSide; at += 8) {
      __m256 sum = fresh ? __m256{} : _mm256_loadu_ps(sums + at);
      for (Index pair = 0; pair < steps * kStep; ++pair) {
        sum = add_pair_products(sum, __v8su(_mm256_broadcast_ss(a + at / kSide * a_stride + pair)),
                                __v8su(_mm256_loadu_ps(b + pair * kSide + at % kSide)));
      }
      _mm256_storeu_ps(sums + at, sum);
    }
    for (Index step = 0; step < steps; ++step) meanwhile();
  }
};

}  // namespace lamina::detail::cpu

#define _mm512_cvtne2ps_pbh lamina::detail::cpu::round_to_bfloats
#define _mm512_dpbf16_ps(sums, a, b) lamina::detail::cpu::add_pair_products(__m512(sums), __v16su(a), __v16su(b))
