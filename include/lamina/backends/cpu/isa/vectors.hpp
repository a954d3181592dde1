#pragma once

#include <cstdint>

#include <xsimd/xsimd.hpp>

static_assert(XSIMD_VERSION_MAJOR * 100 + XSIMD_VERSION_MINOR >= 801, "lamina needs xsimd 8.1 or later");

// Accumulator arrays stay in registers only if the loops over them are unrolled, which -O2 does not do unasked.
#define LAMINA_UNROLL _Pragma("GCC unroll 32")
#define LAMINA_INLINE [[gnu::always_inline]] inline

// Each header beside this one gives, for its instruction set:
//   kInstructionSet, kRegisters
//   load(const Half*), load(const BFloat*), store(Half*, Floats)
//   NarrowDot   adds the four byte products in each 32-bit lane, for codes 0 to 15, up to eight times
//   WideDot     the same for signed 8-bit codes, to each of which it adds kBias
// Activations are bytes from -127 to 127.
namespace lamina::detail::cpu {

using Floats = xsimd::batch<float>;
using Ints = xsimd::batch<std::int32_t>;

inline constexpr int kLanes = Floats::size;

}  // namespace lamina::detail::cpu
