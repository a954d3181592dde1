#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include <lamina/backends/cpu/detail/kernels/elementwise.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline TokenId arg_max(std::span<const float> x) {
  Floats best(-kInfinity);
  for_each_vector(std::ssize(x), [&](Index at, Index count) {
    const Floats values = keep_first(load(&x[at], count), count, -kInfinity);
    best = xsimd::select(values > best, values, best);
  });
  const float top = max_of(best);
  if (top == -kInfinity) return 0;
  Index at = 0;
  while (at + kLanes < std::ssize(x) && !xsimd::any(load(&x[at]) == Floats(top))) at += kLanes;
  while (x[at] != top) ++at;
  return static_cast<TokenId>(at);
}

/// The k-th largest value, by a heap that most values never enter.
inline float kth_largest(std::span<const float> x, std::span<float> heap) {
  std::ranges::fill(heap, -kInfinity);
  for_each_vector(std::ssize(x), [&](Index at, Index count) {
    if (!xsimd::any(load(&x[at], count) > Floats(heap.front()))) return;
    for (const float value : x.subspan(at, count)) {
      if (!(value > heap.front())) continue;
      std::ranges::pop_heap(heap, std::greater{});
      heap.back() = value;
      std::ranges::push_heap(heap, std::greater{});
    }
  });
  return heap.front();
}

inline double sum_from(std::span<const float> weights, float least) {
  double total = 0.0;
  for (const float weight : weights) total += weight >= least ? weight : 0.0F;
  return total;
}

/// The least weight that top-p keeps. Weights that even all together could not reach the cut are left unsorted.
inline float nucleus_floor(std::span<const float> weights, float top_p, std::span<float> spare) {
  const double total = sum_from(weights, 0.0F);
  const double negligible = std::min(1.0, (1.0 - top_p) * total / static_cast<double>(weights.size()));
  const auto end =
      std::copy_if(weights.begin(), weights.end(), spare.begin(), [&](float w) { return w >= negligible; });
  std::sort(spare.begin(), end, std::greater{});
  auto last = spare.begin();
  for (double above = *last; last + 1 != end && above < top_p * total;) above += *++last;
  return *last;
}

/// `floats` has two rows and `ids` one, as long as the logits.
inline TokenId draw(const op::Sample& op, std::span<const float> logits, float uniform, HostView<> floats,
                    TokenId* ids) {
  const TokenId best = arg_max(logits);
  const float top = logits[best];
  if (!std::isfinite(top)) return best;
  float floor = top - 80.0F * op.temperature;
  if (op.top_k > 0 && op.top_k < std::ssize(logits))
    floor = std::max(floor, kth_largest(logits, floats.row(1).first(op.top_k)));
  Index count = 0;
  for (TokenId id = 0; id < std::ssize(logits); ++id) {
    if (!(logits[id] >= floor)) continue;
    ids[count] = id;
    floats.data()[count++] = logits[id];
  }
  const std::span<float> weights = floats.row(0).first(count);
  map_run([&](Floats x) { return bounded_exp((x - Floats(top)) / Floats(op.temperature)); }, count, weights.data(),
          weights.data());
  const float least = std::max(op.min_p, op.top_p < 1.0F ? nucleus_floor(weights, op.top_p, floats.row(1)) : 0.0F);
  const double target = uniform * sum_from(weights, least);
  double sum = 0.0;
  for (Index at = 0; at < count; ++at) {
    if (weights[at] >= least && (sum += weights[at]) > target) return ids[at];
  }
  return best;
}

inline void compute(Cpu& cpu, op::ArgMax /*op*/, MutableView<Cpu, TokenId> ids, View<Cpu> x) {
  for_each_row(cpu, x.rows(), x.cols(), [&](Index row) { ids.row(row)[0] = arg_max(x.row(row)); });
}

inline void compute(Cpu& cpu, op::Sample op, MutableView<Cpu, TokenId> ids, View<Cpu> logits, View<Cpu> uniform) {
  const HostTensor<> floats = scratch(cpu, 2, logits.cols());
  const HostTensor<TokenId> candidates = scratch<TokenId>(cpu, 1, logits.cols());
  for (Index row = 0; row < logits.rows(); ++row) {
    ids.row(row)[0] = draw(op, logits.row(row), uniform.row(row)[0], floats, candidates.data());
  }
}

inline void compute(Cpu& cpu, op::Penalize op, MutableView<Cpu> logits, View<Cpu> marks) {
  const auto penalize = [op]<class V>(V x, V mark) {
    return xsimd::select(mark == V(0.0F), x, xsimd::select(x > V(0.0F), x / V(op.penalty), x * V(op.penalty)));
  };
  map(cpu, penalize, logits, logits, marks);
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
