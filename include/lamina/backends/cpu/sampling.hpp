#pragma once

#include <lamina/backends/cpu/detail/compute.hpp>

namespace lamina {

inline void run(Cpu& cpu, op::ArgMax op, MutableView<Cpu, TokenId> ids, View<Cpu> x) {
  detail::cpu::compute(cpu, op, ids, x);
}

inline void run(Cpu& cpu, op::Sample op, MutableView<Cpu, TokenId> ids, View<Cpu> logits, View<Cpu> uniform) {
  detail::cpu::compute(cpu, op, ids, logits, uniform);
}

inline void run(Cpu& cpu, op::Penalize op, MutableView<Cpu> logits, View<Cpu> marks) {
  detail::cpu::compute(cpu, op, logits, marks);
}

}  // namespace lamina
