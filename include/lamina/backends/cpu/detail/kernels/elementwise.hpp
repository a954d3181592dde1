#pragma once

#include <algorithm>
#include <numbers>

#include <lamina/backends/cpu/detail/kernels/tasks.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

/// e^x to 2 units in the last place, saturating at e^-87 and e^88. It skips the special cases that xsimd::exp pays for.
LAMINA_INLINE Floats bounded_exp(Floats x) {
  x = xsimd::select(x < Floats(-87.0F), Floats(-87.0F), xsimd::select(x > Floats(88.0F), Floats(88.0F), x));
  const Floats n = xsimd::nearbyint(x * Floats(std::numbers::log2e_v<float>));
  // ln 2 in two parts, of which the first multiplies exactly.
  const Floats r = fnma(n, Floats(1.42860682e-6F), fnma(n, Floats(0.693145751953125F), x));
  Floats series(1.0F / 720);
  LAMINA_UNROLL
  for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = fma(series, r, Floats(term));
  }
  return series * bits_as<Floats>((xsimd::to_int(n) + Ints(127)) << 23);
}

LAMINA_INLINE Floats times_sigmoid(Floats factor, Floats x) { return factor / (Floats(1.0F) + bounded_exp(-x)); }

/// With the error function of Abramowitz and Stegun's formula 7.1.26, which is within 1.5e-7.
LAMINA_INLINE Floats gelu(Floats x) {
  const Floats z = xsimd::abs(x) * Floats(std::numbers::sqrt2_v<float> / 2);
  const Floats t = Floats(1.0F) / fma(z, Floats(0.3275911F), Floats(1.0F));
  Floats series(1.061405429F);
  LAMINA_UNROLL
  for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
    series = fma(series, t, Floats(term));
  }
  const Floats tail = series * t * bounded_exp(-z * z) * Floats(0.5F);
  return x * xsimd::select(x < Floats(0.0F), tail, Floats(1.0F) - tail);
}

/// Calls `visit` with the activation as a function of vectors.
void visit_activation(Activation function, auto visit) {
  switch (function) {
    case Activation::identity:
      return visit([](Floats x) { return x; });
    case Activation::relu:
      return visit([](Floats x) { return xsimd::select(x < Floats(0.0F), Floats(0.0F), x); });
    case Activation::silu:
      return visit([](Floats x) { return times_sigmoid(x, x); });
    case Activation::gelu:
      return visit([](Floats x) { return gelu(x); });
    case Activation::gelu_tanh:
      return visit(
          [](Floats x) { return times_sigmoid(x, x * fma(x * x, Floats(0.0713548163F), Floats(1.59576912F))); });
    case Activation::elu:
      return visit([](Floats x) { return xsimd::select(x > Floats(0.0F), x, bounded_exp(x) - Floats(1.0F)); });
    case Activation::sigmoid:
      return visit([](Floats x) { return times_sigmoid(Floats(1.0F), x); });
  }
}

/// y = function(inputs...) over one run of values.
[[gnu::flatten]] void map_run(auto function, Index size, float* y, const auto*... inputs) {
  for_each_vector(size, [&](Index at, Index count) { store(y + at, function(load(inputs + at, count)...), count); });
}

/// Contiguous operands count as one long row, so that narrow tensors fill the vectors too.
void map(Cpu& cpu, auto function, HostView<> y, auto... inputs) {
  constexpr Index grain = 8192;
  const bool flat = (y.contiguous() && ... && inputs.contiguous());
  const Index cols = flat ? grain : y.cols();
  for_each_row(
      cpu, flat ? ceil_div(y.size(), grain) : y.rows(), cols,
      [&](Index row) {
        const auto start = [&](auto view) { return view.data() + row * (flat ? grain : view.stride()); };
        map_run(function, std::min(cols, y.size() - row * cols), start(y), start(inputs)...);
      },
      grain);
}

inline void compute(Cpu& cpu, op::Fill op, MutableView<Cpu> y) {
  map(cpu, [op] { return Floats(op.value); }, y);
}

inline void compute(Cpu& cpu, op::Copy /*op*/, MutableView<Cpu> y, View<Cpu> x) {
  map(cpu, [](auto in) { return in; }, y, x);
}

inline void compute(Cpu& cpu, op::Affine op, MutableView<Cpu> y, View<Cpu> x) {
  map(cpu, [op]<class V>(V in) { return fma(in, V(op.scale), V(op.shift)); }, y, x);
}

inline void compute(Cpu& cpu, op::SoftCap op, MutableView<Cpu> y, View<Cpu> x) {
  map(cpu, [op]<class V>(V in) { return V(op.cap) * xsimd::tanh(in / V(op.cap)); }, y, x);
}

inline void compute(Cpu& cpu, op::Add op, MutableView<Cpu> y, View<Cpu> x) {
  map(cpu, [op]<class V>(V sum, V in) { return fma(in, V(op.scale), sum); }, y, y, x);
}

inline void compute(Cpu& cpu, op::MultiplyAdd /*op*/, MutableView<Cpu> y, View<Cpu> a, View<Cpu> b) {
  map(cpu, [](auto sum, auto left, auto right) { return fma(left, right, sum); }, y, y, a, b);
}

inline void compute(Cpu& cpu, op::Activate op, MutableView<Cpu> y, View<Cpu> x) {
  visit_activation(op.function, [&](auto function) { map(cpu, function, y, x); });
}

inline void compute(Cpu& cpu, op::Gate op, MutableView<Cpu> y, View<Cpu> gate, View<Cpu> x) {
  visit_activation(op.function, [&](auto function) {
    map(cpu, [function](auto opening, auto in) { return function(opening) * in; }, y, gate, x);
  });
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
