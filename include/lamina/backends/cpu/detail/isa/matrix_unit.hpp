#pragma once

#include <lamina/backends/cpu/detail/isa/name.hpp>

#if defined(LAMINA_CPU_AMX) && !defined(LAMINA_SIMULATED_MATRIX_UNIT)

#include <array>
#include <cstdint>

#include <sys/syscall.h>
#include <unistd.h>

#include <lamina/backends/cpu/detail/isa/vectors.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

/// Intel's AMX, set up for this thread while the object lives. It holds a square of 32 x 32 float sums in tiles 0 to 3,
/// and the operands in tiles 4 to 7. It is assembly because g++ 12's intrinsics do not say that they touch memory.
class MatrixUnit {
 public:
  static constexpr Index kSide = 32;
  static constexpr Index kStep = 16;  ///< The depth of one step, in pairs of BF16 values.

  /// Linux must be asked once, as the tiles make signal frames larger. It refuses if a signal stack is too small.
  static bool granted() {
    constexpr int request_permission = 0x1023;
    constexpr int tile_data = 18;
    static const bool answer = ::syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
    return answer;
  }

  MatrixUnit() {
    struct Layout {
      std::array<std::uint8_t, 16> palette{1};
      std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
      std::array<std::uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Layout layout;
    asm volatile("ldtilecfg %0" : : "m"(layout));
  }
  ~MatrixUnit() { asm volatile("tilerelease"); }
  MatrixUnit(const MatrixUnit&) = delete;
  MatrixUnit& operator=(const MatrixUnit&) = delete;

  /// sums[32, 32] += a[32, 16 steps] b[16 steps, 32], or = if `fresh`. The words of a and b are pairs. b stays in the
  /// L1 cache while a passes through it. `meanwhile()` runs at each step, in the shadow of the products.
  LAMINA_INLINE void multiply(float* sums, bool fresh, const float* a, Index a_stride, const float* b, Index steps,
                              auto& meanwhile) const {
    if (fresh) {
      asm volatile("tilezero %%tmm0; tilezero %%tmm1; tilezero %%tmm2; tilezero %%tmm3" : :);
    } else {
      asm volatile(
          "tileloadd (%0,%1), %%tmm0; tileloadd 64(%0,%1), %%tmm1;"
          "tileloadd 2048(%0,%1), %%tmm2; tileloadd 2112(%0,%1), %%tmm3"
          :
          : "r"(sums), "r"(kRowBytes)
          : "memory");
    }
    for (Index step = 0; step < steps; ++step, a += kStep, b += kStep * kSide) {
      asm volatile(
          "tileloaddt1 (%0,%2), %%tmm4; tileloadd (%3,%4), %%tmm6; tdpbf16ps %%tmm6, %%tmm4, %%tmm0;"
          "tileloadd 64(%3,%4), %%tmm7; tdpbf16ps %%tmm7, %%tmm4, %%tmm1;"
          "tileloaddt1 (%1,%2), %%tmm5; tdpbf16ps %%tmm6, %%tmm5, %%tmm2; tdpbf16ps %%tmm7, %%tmm5, %%tmm3"
          :
          : "r"(a), "r"(a + 16 * a_stride), "r"(4 * a_stride), "r"(b), "r"(kRowBytes)
          : "memory");
      meanwhile();
    }
    asm volatile(
        "tilestored %%tmm0, (%0,%1); tilestored %%tmm1, 64(%0,%1);"
        "tilestored %%tmm2, 2048(%0,%1); tilestored %%tmm3, 2112(%0,%1)"
        :
        : "r"(sums), "r"(kRowBytes)
        : "memory");
  }

 private:
  static constexpr Index kRowBytes = 4 * kSide;
};

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
#endif
