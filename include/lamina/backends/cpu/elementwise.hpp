#pragma once

#include <lamina/backends/cpu/detail/compute.hpp>

namespace lamina {

inline void run(Cpu& cpu, op::Fill op, MutableView<Cpu> y) { detail::cpu::compute(cpu, op, y); }

inline void run(Cpu& cpu, op::Copy op, MutableView<Cpu> y, View<Cpu> x) { detail::cpu::compute(cpu, op, y, x); }

inline void run(Cpu& cpu, op::Affine op, MutableView<Cpu> y, View<Cpu> x) { detail::cpu::compute(cpu, op, y, x); }

inline void run(Cpu& cpu, op::SoftCap op, MutableView<Cpu> y, View<Cpu> x) { detail::cpu::compute(cpu, op, y, x); }

inline void run(Cpu& cpu, op::Add op, MutableView<Cpu> y, View<Cpu> x) { detail::cpu::compute(cpu, op, y, x); }

inline void run(Cpu& cpu, op::MultiplyAdd op, MutableView<Cpu> y, View<Cpu> a, View<Cpu> b) {
  detail::cpu::compute(cpu, op, y, a, b);
}

inline void run(Cpu& cpu, op::Activate op, MutableView<Cpu> y, View<Cpu> x) { detail::cpu::compute(cpu, op, y, x); }

inline void run(Cpu& cpu, op::Gate op, MutableView<Cpu> y, View<Cpu> gate, View<Cpu> x) {
  detail::cpu::compute(cpu, op, y, gate, x);
}

}  // namespace lamina
