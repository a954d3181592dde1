#pragma once

#include <algorithm>

#include <lamina/backends/cpu/backend.hpp>
#include <lamina/backends/cpu/detail/kernels/simd.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

template <class T = float>
HostTensor<T> scratch(Cpu& cpu, Index rows, Index cols) {
  return {rows, cols, cpu.pool()};
}

/// Calls `body(row)` for each row, in tasks of about `grain` elements: fewer are not worth waking a thread for.
void for_each_row(Cpu& cpu, Index rows, Index cols, auto body, Index grain = 16384) {
  const Index rows_a_task = ceil_div(grain, std::max<Index>(cols, 1));
  cpu.threads().run(ceil_div(rows, rows_a_task), [&](Index task, int /*thread*/) {
    for (Index row = task * rows_a_task; row < std::min(rows, (task + 1) * rows_a_task); ++row) body(row);
  });
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
