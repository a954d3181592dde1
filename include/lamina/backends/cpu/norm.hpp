#pragma once

#include <lamina/backends/cpu/detail/compute.hpp>

namespace lamina {

inline void run(Cpu& cpu, op::RmsNorm op, MutableView<Cpu> y, View<Cpu> x, View<Cpu> weight) {
  detail::cpu::compute(cpu, op, y, x, weight);
}

inline void run(Cpu& cpu, op::LayerNorm op, MutableView<Cpu> y, View<Cpu> x, View<Cpu> weight, View<Cpu> bias) {
  detail::cpu::compute(cpu, op, y, x, weight, bias);
}

inline void run(Cpu& cpu, op::InstanceNorm op, MutableView<Cpu> y, View<Cpu> x, View<Cpu> weight, View<Cpu> bias) {
  detail::cpu::compute(cpu, op, y, x, weight, bias);
}

}  // namespace lamina
