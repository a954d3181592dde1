#pragma once

#include <concepts>
#include <type_traits>

#include <lamina/backends/cuda/detail/kernel.hpp>

// A block finds where a running sum over items, in the order of their keys, reaches a goal. It needs no sorting: each
// round makes a histogram of one more byte of the keys that are still in question. All sums are integers, so the order
// of the atomic additions changes nothing.
namespace lamina::detail::gpu {

/// Probabilities are summed in fixed point.
using Mass = unsigned long long;

inline constexpr int kKeyBytes = 4;
inline constexpr int kBinsPerLane = 256 / kWarp;

/// Shared memory has no fast 64-bit addition, so a mass is summed as two words.
struct alignas(32) Histogram {
  unsigned count[256], low[256], high[256];

  __device__ __forceinline__ void add(unsigned bin, bool /*counted*/) { atomicAdd(&count[bin], 1U); }

  __device__ __forceinline__ void add(unsigned bin, Mass mass) {
    add(bin, true);
    const auto part = static_cast<unsigned>(mass);
    const bool carries = atomicAdd(&low[bin], part) + part < part;
    atomicAdd(&high[bin], static_cast<unsigned>(mass >> 32) + (carries ? 1U : 0U));
  }
};

/// Shared memory for `select`: one for each round, so that a round needs only one barrier.
struct Histograms {
  Histogram of_byte[kKeyBytes];

  __device__ __forceinline__ void clear() {
    __syncthreads();
    auto* words = reinterpret_cast<Pack<unsigned, 4>*>(of_byte);
    for (int at = thread_index(); at < static_cast<int>(sizeof of_byte / 16); at += thread_count()) words[at] = {};
    __syncthreads();
  }
};

template <class T>
__device__ __forceinline__ T running_sum_of_lanes(T value) {
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (lane_index() >= distance) value += earlier;
  }
  return value;
}

/// A range of keys in which the sum reaches its goal, and what is left of the goal at the start of the range.
struct Selection {
  unsigned first, last;
  Mass rest;

  __device__ __forceinline__ bool holds(unsigned key) const { return key >= first && key <= last; }
};

/// Every thread of a block of whole warps calls this, and gets the same answer.
///   items(visit)    calls visit(item) for each of this thread's items
///   key(item)       an unsigned
///   weight(item)    a Mass, or a bool to count items; one of weight 0 is left out, but not all may be
///   goal(total)     given the sum of all weights; it is clamped to the range from 1 to that sum
/// No item in the range has a key beyond that at which the goal is reached. With masses, all in it have that very key.
/// Fewer `bytes` than a key has give a wider range, for which neither holds.
template <class Weight, class Items, class Key, class WeightOf, class Goal>
__device__ __forceinline__ Selection select(Histograms& histograms, Items items, Key key, WeightOf weight, Goal goal,
                                            int bytes = kKeyBytes) {
  constexpr bool counting = std::same_as<Weight, bool>;
  using Total = std::conditional_t<counting, unsigned, Mass>;
  histograms.clear();
  Selection found{0, ~0U, 0};
#pragma unroll 1
  for (int round = 0; round < bytes; ++round) {
    Histogram& histogram = histograms.of_byte[round];
    const int shift = 8 * (kKeyBytes - 1 - round);
    items([&](auto item) {
      if (!found.holds(key(item))) return;
      if (const Weight amount = weight(item)) histogram.add(key(item) >> shift & 255, amount);
    });
    __syncthreads();

    // Every warp searches the whole histogram, which saves the barrier that sharing the answer would take.
    const int first_bin = lane_index() * kBinsPerLane;
    const auto low = load<kBinsPerLane>((counting ? histogram.count : histogram.low) + first_bin);
    const auto high = counting ? Pack<unsigned, kBinsPerLane>{} : load<kBinsPerLane>(histogram.high + first_bin);
    const auto in_bin = [&](int at) { return static_cast<Total>(Mass{high.at[at]} << 32 | low.at[at]); };
    Total own = 0;
#pragma unroll
    for (int at = 0; at < kBinsPerLane; ++at) own += in_bin(at);
    const Total end = running_sum_of_lanes(own);
    if (round == 0) {
      const Mass total = __shfl_sync(kAllLanes, end, kWarp - 1);
      found.rest = max(min(static_cast<Mass>(goal(total)), total), Mass{1});
    }
    const auto wanted = static_cast<Total>(found.rest);
    int bin = first_bin;
    Total before = end - own, sum = before;
#pragma unroll
    for (int at = 0; at < kBinsPerLane; ++at) {
      sum += in_bin(at);
      bin += sum < wanted ? 1 : 0;
      before = sum < wanted ? sum : before;
    }
    const int holder = __ffs(static_cast<int>(__ballot_sync(kAllLanes, end >= wanted))) - 1;
    bin = __shfl_sync(kAllLanes, bin, holder);
    found.rest = wanted - __shfl_sync(kAllLanes, before, holder);
    found.first |= static_cast<unsigned>(bin) << shift;
    found.last = found.first | ((1U << shift) - 1);
    if (histogram.count[bin] == (counting ? found.rest : 1)) break;
  }
  return found;
}

}  // namespace lamina::detail::gpu
