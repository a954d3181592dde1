#pragma once

// The arithmetic of AMX and of AVX-512's BF16 instructions in plain C++, for simde_avx512.hpp.
#include <bit>
#include <cstdint>
#include <cstdlib>

#include <immintrin.h>

#include <lamina/core/types.hpp>

#define LAMINA_SIMULATED_MATRIX_UNIT

namespace lamina::detail::cpu {

/// The sum of the products of two words that each hold a pair of BF16 values.
inline float pair_product(float a, float b) {
  const auto low = [](float word) { return std::bit_cast<float>(std::bit_cast<std::uint32_t>(word) << 16); };
  const auto high = [](float word) { return std::bit_cast<float>(std::bit_cast<std::uint32_t>(word) & 0xffff0000U); };
  return low(a) * low(b) + high(a) * high(b);
}

inline __m512 add_pair_products(__m512 sum, __m512bh a, __m512bh b) {
  for (int at = 0; at < 16; ++at)
    sum[at] += pair_product(reinterpret_cast<__m512>(a)[at], reinterpret_cast<__m512>(b)[at]);
  return sum;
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
    for (Index at = 0; at < kSide * kSide; ++at) {
      float sum = fresh ? 0.0F : sums[at];
      for (Index pair = 0; pair < steps * kStep; ++pair)
        sum += pair_product(a[at / kSide * a_stride + pair], b[pair * kSide + at % kSide]);
      sums[at] = sum;
    }
    for (Index step = 0; step < steps; ++step) meanwhile();
  }
};

}  // namespace lamina::detail::cpu

#define _mm512_cvtne2ps_pbh lamina::detail::cpu::round_to_bfloats
#define _mm512_dpbf16_ps lamina::detail::cpu::add_pair_products
