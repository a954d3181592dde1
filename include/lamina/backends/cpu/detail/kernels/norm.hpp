#pragma once

#include <algorithm>
#include <cmath>

#include <lamina/backends/cpu/detail/kernels/tasks.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

/// The mean of term(x) over a run of values.
[[gnu::flatten]] float mean_of(const float* x, Index size, auto term) {
  Floats sum(0.0F);
  for_each_vector(size, [&](Index at, Index count) { sum += keep_first(term(load(x + at, count)), count, 0.0F); });
  return sum_of(sum) / static_cast<float>(size);
}

/// y = (x - mean) * factor * weight + bias; `mean` and `factor` give a vector for each place in the row.
[[gnu::flatten]] void rescale(float* y, const float* x, HostInput weight, HostInput bias, auto mean, auto factor) {
  for_each_vector(weight.cols(), [&](Index at, Index count) {
    const Floats scaled = (load(x + at, count) - mean(at)) * factor(at) * load(weight.data() + at, count);
    store(y + at, bias.empty() ? scaled : scaled + load(bias.data() + at, count), count);
  });
}

inline void normalize(float* y, const float* x, HostInput weight, HostInput bias, float mean, float eps) {
  const float variance =
      mean_of(x, weight.cols(), [mean](Floats v) { return (v - Floats(mean)) * (v - Floats(mean)); });
  const float factor = 1.0F / std::sqrt(variance + eps);
  rescale(y, x, weight, bias, [mean](Index) { return Floats(mean); }, [factor](Index) { return Floats(factor); });
}

/// means[c] = the mean of term(x[r][c], c) over the rows. Sums of 256 rows are added in double, as a clip has millions.
void column_means(Cpu& cpu, HostInput x, float* means, auto term) {
  constexpr Index run = 256;
  const HostTensor<> sums = scratch(cpu, ceil_div(x.rows(), run), round_up(x.cols(), kLanes));
  for_each_row(cpu, sums.rows(), run * x.cols(), [&](Index part) {
    float* sum = sums.row(part).data();
    std::fill_n(sum, sums.cols(), 0.0F);
    for (Index row = part * run; row < std::min(x.rows(), (part + 1) * run); ++row) {
      for_each_vector(x.cols(), [&](Index at, Index count) {
        store(sum + at, load(sum + at) + term(load(x.row(row).data() + at, count), at));
      });
    }
  });
  for (Index col = 0; col < sums.cols(); ++col) {
    double total = 0.0;
    for (Index part = 0; part < sums.rows(); ++part) total += sums.row(part)[col];
    means[col] = static_cast<float>(total / static_cast<double>(x.rows()));
  }
}

inline void compute(Cpu& cpu, op::RmsNorm op, MutableView<Cpu> y, View<Cpu> x, View<Cpu> weight) {
  for_each_row(cpu, x.rows(), x.cols(), [&](Index row) {
    for (Index at = 0; at < x.cols(); at += weight.cols()) {
      normalize(&y.row(row)[at], &x.row(row)[at], weight, {}, 0.0F, op.eps);
    }
  });
}

inline void compute(Cpu& cpu, op::LayerNorm op, MutableView<Cpu> y, View<Cpu> x, View<Cpu> weight, View<Cpu> bias) {
  for_each_row(cpu, x.rows(), x.cols(), [&](Index row) {
    const float mean = mean_of(x.row(row).data(), x.cols(), [](Floats v) { return v; });
    normalize(y.row(row).data(), x.row(row).data(), weight, bias, mean, op.eps);
  });
}

inline void compute(Cpu& cpu, op::InstanceNorm op, MutableView<Cpu> y, View<Cpu> x, View<Cpu> weight, View<Cpu> bias) {
  if (x.empty()) return;
  const HostTensor<> moments = scratch(cpu, 2, round_up(x.cols(), kLanes));
  const auto mean = [&](Index at) { return load(&moments.row(0)[at]); };
  column_means(cpu, x, moments.row(0).data(), [](Floats v, Index) { return v; });
  column_means(cpu, x, moments.row(1).data(), [&](Floats v, Index at) { return (v - mean(at)) * (v - mean(at)); });
  for (float& variance : moments.row(1)) variance = 1.0F / std::sqrt(variance + op.eps);
  for_each_row(cpu, x.rows(), x.cols(), [&](Index row) {
    rescale(y.row(row).data(), x.row(row).data(), weight, bias, mean,
            [&](Index at) { return load(&moments.row(1)[at]); });
  });
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
