#pragma once

// detail::cpu::compute(cpu, op, args...) and the other entries to the kernels: the kernels themselves, for this unit's
// flags, or with lamina::compiled calls through the chosen table.
#ifndef LAMINA_COMPILED
#include <lamina/backends/cpu/detail/kernels/all.hpp>
#else
#include <memory>

#include <lamina/backends/cpu/detail/kernel_table.hpp>

namespace lamina::detail::cpu {

template <class Op, class... Args>
void compute(Cpu& cpu, const Op& op, const Args&... args) {
  static_cast<const Kernel<Op>&>(chosen_kernels().operations).compute(cpu, op, args...);
}

inline std::shared_ptr<const Codes> pack_codes(const GroupedWeights& weights, ThreadPool& threads) {
  return chosen_kernels().pack_codes(weights, threads);
}

inline float read_streams(const float* data, Index size, int streams) {
  return chosen_kernels().read_streams(data, size, streams);
}

inline Index multiply_add_chains(float* values, Index rounds) {
  return chosen_kernels().multiply_add_chains(values, rounds);
}

inline Index byte_dot_chains(float* values, Index rounds) { return chosen_kernels().byte_dot_chains(values, rounds); }

}  // namespace lamina::detail::cpu
#endif
