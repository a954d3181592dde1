#pragma once

#include <lamina/backends/cpu/detail/compute.hpp>

namespace lamina {

inline void run(Cpu& cpu, op::Rope op, MutableView<Cpu> x, View<Cpu> frequencies, const SegmentTable<Cpu>& segments) {
  detail::cpu::compute(cpu, op, x, frequencies, segments);
}

inline void run(Cpu& cpu, op::CacheWrite op, const CacheView<Cpu>& cache, View<Cpu> keys, View<Cpu> values) {
  detail::cpu::compute(cpu, op, cache, keys, values);
}

inline void run(Cpu& cpu, op::RopeCacheWrite op, const CacheView<Cpu>& cache, MutableView<Cpu> queries,
                MutableView<Cpu> keys, View<Cpu> values, View<Cpu> frequencies) {
  detail::cpu::compute(cpu, op, cache, queries, keys, values, frequencies);
}

}  // namespace lamina
