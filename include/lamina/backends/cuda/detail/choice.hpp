#pragma once

#include <cmath>
#include <cstdint>

#include <lamina/backends/cuda/detail/radix_select.hpp>
#include <lamina/core/ops/sampling.hpp>

// What a block does to choose an id: find the best, make the cuts, and draw.
namespace lamina::detail::gpu {

/// An integer that is ordered as the values are, and above 0. NaN counts as minus infinity.
__device__ __forceinline__ unsigned rank_of(float value) {
  const unsigned bits = __float_as_uint(fmaxf(value, -INFINITY) + 0.0F);
  return bits >> 31 != 0 ? ~bits : bits | 0x80000000U;
}

__device__ __forceinline__ float value_of(unsigned rank) {
  return __uint_as_float(rank >> 31 != 0 ? rank & 0x7FFFFFFFU : ~rank);
}

struct alignas(8) Ranked {
  unsigned rank;  ///< 0 for no value.
  TokenId id;

  /// As a number that is highest for the first of the largest values.
  __device__ __forceinline__ Mass merit() const { return Mass{rank} << 32 | ~static_cast<unsigned>(id); }
  __device__ __forceinline__ static Ranked with_merit(Mass merit) {
    return {static_cast<unsigned>(merit >> 32), static_cast<TokenId>(~merit)};
  }
  __device__ __forceinline__ bool finite() const { return fabsf(value_of(rank)) != INFINITY; }
};

/// Items for `select`: a stretch of a row in registers, of which each thread has a run.
class HeldLogits {
 public:
  static constexpr int kRun = 8;

  __device__ __forceinline__ HeldLogits(const float* row, int begin, int end) : first_(begin + thread_index() * kRun) {
    Quad values[kRun / 4];
    if (first_ + kRun <= end && reinterpret_cast<std::uintptr_t>(row + begin) % sizeof(Quad) == 0) {
#pragma unroll
      for (int at = 0; at < kRun / 4; ++at) values[at] = load<4>(row + first_ + 4 * at);
    } else {
#pragma unroll
      for (int at = 0; at < kRun; ++at) values[at / 4].at[at % 4] = row[min(first_ + at, end - 1)];
    }
#pragma unroll
    for (int at = 0; at < kRun; ++at) ranks_[at] = first_ + at < end ? rank_of(values[at / 4].at[at % 4]) : 0;
  }

  template <class Visit>
  __device__ __forceinline__ void operator()(Visit visit) const {
#pragma unroll
    for (int at = 0; at < kRun; ++at) visit(Ranked{ranks_[at], first_ + at});
  }

 private:
  int first_;
  unsigned ranks_[kRun];
};

/// Items for `select` that lie in global memory.
struct Listed {
  const Ranked* entries;
  int count;

  template <class Visit>
  __device__ __forceinline__ void operator()(Visit visit) const {
#pragma unroll 4
    for (int at = thread_index(); at < count; at += thread_count()) visit(entries[at]);
  }
};

template <class Items>
__device__ __forceinline__ Mass own_best_merit(const Items& items) {
  Mass best = 0;
  items([&](Ranked item) { best = max(best, item.merit()); });
  return best;
}

template <class Items>
__device__ __forceinline__ Ranked best_of(const Items& items) {
  return Ranked::with_merit(join_block(own_best_merit(items), Largest{}));
}

/// The lowest rank that stays among the `count` best items, or with fewer `bytes` a bound below it.
template <class Items>
__device__ __forceinline__ unsigned rank_of_best(Histograms& histograms, const Items& items, Index count,
                                                 int bytes = kKeyBytes) {
  const auto key = [](Ranked item) { return ~item.rank; };
  const auto real = [](Ranked item) { return item.rank != 0; };
  return max(~select<bool>(histograms, items, key, real, [&](Mass /*total*/) { return count; }, bytes).last, 1U);
}

/// A draw's settings, as kernels take them.
struct DrawRule {
  op::Sample op;
  int cols;
  float unit;  ///< The mass of the top id.

  __host__ __device__ bool cuts_k() const { return op.top_k > 0 && op.top_k < cols; }
  __host__ __device__ bool cuts_p() const { return op.top_p < 1.0F; }
};

/// The masses of a row's ids, which are 0 for those that the cuts so far have dropped.
struct Odds {
  DrawRule rule;
  float top;
  unsigned least_rank = 1;
  float least_weight = 0.0F;

  __device__ __forceinline__ float weight(unsigned rank) const {
    return expf((value_of(rank) - top) / rule.op.temperature);
  }

  __device__ __forceinline__ Mass operator()(Ranked item) const {
    if (item.rank < least_rank) return 0;
    const float share = weight(item.rank);
    return share >= least_weight ? static_cast<Mass>(ceilf(share * rule.unit)) : 0;
  }

  __device__ __forceinline__ void cut_by_min_p() { least_weight = fminf(rule.op.min_p, 1.0F); }

  /// Top-k, top-p and min-p. `whole` is the mass that top-p takes its share of, or 0 for that of the items.
  template <class Items>
  __device__ __forceinline__ void cut(Histograms& histograms, const Items& items, Mass whole = 0) {
    if (rule.cuts_k()) least_rank = rank_of_best(histograms, items, rule.op.top_k);
    if (rule.cuts_p()) {
      const auto key = [](Ranked item) { return ~item.rank; };
      const auto goal = [&](Mass total) {
        return ceil(fmaxf(rule.op.top_p, 0.0F) * static_cast<double>(whole == 0 ? total : whole));
      };
      least_rank = max(least_rank, ~select<Mass>(histograms, items, key, *this, goal).last);
    }
    cut_by_min_p();
  }
};

/// The goal of a draw: the least sum that passes `uniform` of the total.
struct Passing {
  float uniform;

  __device__ __forceinline__ Mass operator()(Mass total) const {
    return static_cast<Mass>(__saturatef(uniform) * static_cast<double>(total)) + 1;
  }
};

/// One thread writes the first id, of fewer than `ids`, at which the running sum of masses reaches the goal. All get
/// what was left of the goal before that id.
template <class Items, class MassOf, class Goal>
__device__ __forceinline__ Mass draw(TokenId* id, Histograms& histograms, const Items& items, int ids, MassOf mass,
                                     Goal goal) {
  const int shift = __clz(max(ids - 1, 1));  // So that the first round already tells ids apart.
  const auto key = [&](Ranked item) { return static_cast<unsigned>(item.id) << shift; };
  const Selection found = select<Mass>(histograms, items, key, mass, goal);
  items([&](Ranked item) {
    if (found.holds(key(item)) && mass(item) != 0) *id = item.id;
  });
  return found.rest;
}

}  // namespace lamina::detail::gpu
