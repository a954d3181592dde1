#pragma once

#include <span>

#include <lamina/backends/cpu/detail/compute.hpp>

namespace lamina {

inline void run(Cpu& cpu, op::MatMul op, MutableView<Cpu> y, View<Cpu> x, const Cpu::Matrix& weights, View<Cpu> bias) {
  detail::cpu::compute(cpu, op, y, x, weights, bias);
}

inline void run(Cpu& cpu, op::MatMulMany op, std::span<const Product<Cpu>> products, View<Cpu> x) {
  detail::cpu::compute(cpu, op, products, x);
}

inline void run(Cpu& cpu, op::GatherRows op, MutableView<Cpu> y, const Cpu::Matrix& table, View<Cpu, TokenId> ids) {
  detail::cpu::compute(cpu, op, y, table, ids);
}

}  // namespace lamina
