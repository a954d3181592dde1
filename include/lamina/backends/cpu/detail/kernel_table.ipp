#pragma once

// For lamina::compiled, which builds it once for each instruction set.
#include <lamina/backends/cpu/detail/kernel_table.hpp>
#include <lamina/backends/cpu/detail/kernels/all.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

template <class... Ops>
constexpr KernelsOf<Ops...> each_compute(KernelsOf<Ops...> /*which*/) {
  return {Kernel<Ops>{compute}...};
}

/// A constant, so that no code of this set runs before it is chosen.
extern constinit const KernelTable kTable{
    kInstructionSet, each_compute(OperationKernels{}), pack_codes, read_streams, multiply_add_chains, byte_dot_chains};

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
