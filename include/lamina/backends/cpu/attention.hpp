#pragma once

#include <lamina/backends/cpu/detail/compute.hpp>

namespace lamina {

inline void run(Cpu& cpu, op::Attend op, MutableView<Cpu> y, View<Cpu> queries, const CacheView<Cpu>& cache,
                const DistanceBias<Cpu>& bias) {
  detail::cpu::compute(cpu, op, y, queries, cache, bias);
}

}  // namespace lamina
