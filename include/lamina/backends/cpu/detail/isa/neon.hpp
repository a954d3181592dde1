#pragma once

#include <lamina/backends/cpu/detail/isa/name.hpp>

#ifdef LAMINA_CPU_NEON

#include <cstdint>
#include <cstring>
#include <string_view>

#include <arm_neon.h>

#include <lamina/backends/cpu/detail/isa/vectors.hpp>
#include <lamina/core/dtype.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr int kRegisters = 32;

LAMINA_INLINE Floats load(const Half* from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(&from->bits))); }
LAMINA_INLINE Floats load(const BFloat* from) { return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(&from->bits), 16)); }
LAMINA_INLINE Floats load(const std::int8_t* from) {
  std::int32_t four = 0;
  std::memcpy(&four, from, sizeof(four));
  return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(four))))));
}
LAMINA_INLINE void store(Half* to, Floats values) { vst1_u16(&to->bits, vreinterpret_u16_f16(vcvt_f16_f32(values))); }

#ifdef __ARM_FEATURE_DOTPROD
inline constexpr std::string_view kInstructionSet = "NEON with dotprod";

LAMINA_INLINE int32x4_t add_dots(int32x4_t sum, int8x16_t a, int8x16_t b) { return vdotq_s32(sum, a, b); }
#else
inline constexpr std::string_view kInstructionSet = "NEON";

LAMINA_INLINE int32x4_t add_dots(int32x4_t sum, int8x16_t a, int8x16_t b) {
  return vpadalq_s16(sum, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
}
#endif

struct WideDot : WholeSums<128> {
  LAMINA_INLINE static Ints add(Ints sum, Ints codes, Ints x) {
    return add_dots(sum, vreinterpretq_s8_s32(codes), vreinterpretq_s8_s32(x));
  }
};

using NarrowDot = WideDot;

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
#endif
