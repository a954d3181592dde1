#pragma once

#include <cstdint>

#include <xsimd/xsimd.hpp>

#include <lamina/backends/cpu/detail/isa/name.hpp>

static_assert(XSIMD_VERSION_MAJOR * 100 + XSIMD_VERSION_MINOR >= 801, "lamina needs xsimd 8.1 or later");

// Accumulator arrays stay in registers only if the loops over them are unrolled, which -O2 does not do unasked.
#define LAMINA_UNROLL _Pragma("GCC unroll 32")
// The portable kernels take so many instructions a step that unrolling their outer loops would only cost compile time.
#ifdef LAMINA_CPU_PORTABLE
#define LAMINA_UNROLL_STEPS _Pragma("GCC unroll 1")
#else
#define LAMINA_UNROLL_STEPS LAMINA_UNROLL
#endif
#define LAMINA_INLINE [[gnu::always_inline]] inline

// Each header beside this one gives, for its instruction set:
//   kInstructionSet, kRegisters
//   load(const Half*), load(const BFloat*), load(const std::int8_t*), store(Half*, Floats)
//   NarrowDot   add(sum, codes, x) adds the four byte products in each 32-bit lane to a sum that starts at 0, up to
//               eight times, for codes 0 to 15; total(sum) gives the result
//   WideDot     the same for 8-bit codes; see WholeSums and ShortSums
// Activations are bytes from -127 to 127. With LAMINA_HAS_BFLOAT_PAIRS, it also gives BFloatPairs for multiply_tile.
namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

using Floats = xsimd::batch<float>;
using Ints = xsimd::batch<std::int32_t>;

inline constexpr int kLanes = Floats::size;

// An instruction set may overload these.
using xsimd::fma;
using xsimd::fms;
using xsimd::fnma;

/// The same bits as another vector type. xsimd's own cast changed its spelling between versions.
template <class To, class From>
LAMINA_INLINE To bits_as(From from) {
  return To(reinterpret_cast<typename To::register_type>(from.data));
}

/// Pins a value in a register. Otherwise GCC loads an operand again for each use, and regroups a chain of integer adds
/// so that its terms spill; either halves the speed of the integer kernels.
template <class Batch>
LAMINA_INLINE Batch held(Batch batch) {
  typename Batch::register_type value = batch.data;
#if defined(__x86_64__)
  asm("" : "+v"(value));
#elif defined(__aarch64__)
  asm("" : "+w"(value));
#endif
  return value;
}

/// For dot products whose running sums have 32 bits. Where the instruction takes signed bytes, 8-bit codes are stored
/// less a Centre of 128, and so are their zero points.
template <int Centre>
struct WholeSums {
  static constexpr int kCodeCentre = Centre;
  static constexpr int kZeroCentre = Centre;
  static constexpr bool kShort = false;
  LAMINA_INLINE static Ints total(Ints sum) { return sum; }
};

/// For 8-bit codes where each half of a lane sums in 16 bits, over half a block. The sums may wrap: they start from
/// -128 times the activations, so they end as the products with the codes less 128, which fit if the activations are
/// bounded as quantise_block does. That costs those a fraction of a bit, and spares a third of the multiplications.
template <class Narrow>
struct ShortSums : Narrow {
  static constexpr int kCodeCentre = 0;
  static constexpr int kZeroCentre = 128;
  static constexpr bool kShort = true;
};

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
