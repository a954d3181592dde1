#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include <lamina/backends/cuda/elementwise.hpp>

namespace lamina {
namespace detail::gpu {

/// Probabilities are summed in fixed point, where the order of a sum cannot matter.
using Mass = unsigned long long;

/// An integer that is ordered as the values are, and above 0. NaN counts as minus infinity.
__device__ __forceinline__ unsigned rank_of(float value) {
  const unsigned bits = __float_as_uint(fmaxf(value, -INFINITY) + 0.0F);
  return bits >> 31 != 0 ? ~bits : bits | 0x80000000U;
}

__device__ __forceinline__ float value_of(unsigned rank) {
  return __uint_as_float(rank >> 31 != 0 ? rank & 0x7FFFFFFFU : ~rank);
}

struct Ranked {
  unsigned rank;
  TokenId id;
};

/// The first of the largest values of a row. `own_rank` is the best that this thread has seen.
__device__ __forceinline__ Ranked find_best(const float* row, int cols, unsigned& own_rank) {
  Ranked best{0, 0};
#pragma unroll 16
  for (int id = thread_index(); id < cols; id += thread_count()) {
    const unsigned rank = rank_of(row[id]);
    if (rank > best.rank) best = {rank, id};
  }
  own_rank = best.rank;
  const Mass both = join_block(Mass{best.rank} << 32 | ~static_cast<unsigned>(best.id), Largest{});
  return {static_cast<unsigned>(both >> 32), static_cast<TokenId>(~both)};
}

template <class = void>
__global__ void __launch_bounds__(1024) arg_max_kernel(Rows<TokenId> ids, Rows<const float> x, int cols) {
  await_earlier_kernels();
  unsigned own_rank = 0;
  const Ranked best = find_best(x[blockIdx.x], cols, own_rank);
  if (thread_index() == 0) *ids[blockIdx.x] = best.id;
}

/// The highest rank for which `enough` holds, given that it holds for all lower ones.
template <class Enough>
__device__ __forceinline__ unsigned highest_rank(Enough enough) {
  unsigned rank = 0;
#pragma unroll 1
  for (unsigned bit = 1U << 31; bit != 0; bit >>= 1) rank |= enough(rank | bit) ? bit : 0;
  return rank;
}

/// The ids that may survive the cuts. Each warp lists those of its own stretch of the row, in order.
struct Shortlist {
  Ranked* entries;
  int count;

  /// Lists the ids from `first` up to `last` that `keep` accepts; it is asked once about each.
  template <class Keep>
  __device__ __forceinline__ void fill(const float* row, int first, int last, Keep keep) {
    constexpr int kAhead = 8;
    for (; first < last; first += kAhead * kWarp) {
      float values[kAhead];
#pragma unroll
      for (int at = 0; at < kAhead; ++at) values[at] = row[min(first + at * kWarp + lane_index(), last - 1)];
#pragma unroll
      for (int at = 0; at < kAhead; ++at) {
        const Ranked entry{rank_of(values[at]), first + at * kWarp + lane_index()};
        const bool kept = entry.id < last && keep(entry.rank);
        const unsigned lanes = __ballot_sync(kAllLanes, kept);
        if (kept) entries[count + __popc(lanes & ((1U << lane_index()) - 1))] = entry;
        count += __popc(lanes);
      }
    }
    __syncwarp();
  }

  /// This lane's share of the sum of `term(rank)` over the ranks from `least` on.
  template <class Term>
  __device__ __forceinline__ Mass sum(unsigned least, Term term) const {
    Mass total = 0;
    for (int at = lane_index(); at < count; at += kWarp)
      total += entries[at].rank >= least ? term(entries[at].rank) : 0;
    return total;
  }
};

__device__ __forceinline__ Mass running_sum_of_lanes(Mass value) {
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const Mass earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (lane_index() >= distance) value += earlier;
  }
  return value;
}

/// Writes the first id at which the running sum of `mass(rank)` passes `uniform` of the whole.
template <class MassOf>
__device__ __forceinline__ void draw(TokenId* id, const Shortlist& list, float uniform, MassOf mass) {
  __shared__ Mass of_warp[kWarp];
  const Mass own = join_lanes(list.sum(0, mass), Sum{});
  if (lane_index() == 0) of_warp[warp_index()] = own;
  __syncthreads();
  const Mass ends = running_sum_of_lanes(lane_index() < warp_count() ? of_warp[lane_index()] : 0);
  const Mass total = __shfl_sync(kAllLanes, ends, kWarp - 1);
  const Mass target = min(static_cast<Mass>(__saturatef(uniform) * static_cast<double>(total)), total - 1);
  Mass before = __shfl_sync(kAllLanes, ends, warp_index()) - own;
  if (target >= before + own) return;
  for (int at = lane_index(); before <= target && at - lane_index() < list.count; at += kWarp) {
    const Mass mine = at < list.count ? mass(list.entries[at].rank) : 0;
    const Mass end = before + running_sum_of_lanes(mine);
    if (end - mine <= target && target < end) *id = list.entries[at].id;
    before = __shfl_sync(kAllLanes, end, kWarp - 1);
  }
}

struct SampleJob {
  op::Sample op;
  Rows<TokenId> ids;
  Rows<const float> logits;
  Rows<const float> uniform;
  Rows<Ranked> lists;
  int cols;
  float unit;  ///< The mass of the top id.
};

/// A block for each row. Two passes over the row leave a shortlist, on which each cut is found by bisection.
template <class = void>
__global__ void __launch_bounds__(1024) sample_kernel(SampleJob job) {
  await_earlier_kernels();
  const float* row = job.logits[blockIdx.x];
  TokenId* id = job.ids[blockIdx.x];
  unsigned own_rank = 0;
  const Ranked best = find_best(row, job.cols, own_rank);
  const float top = value_of(best.rank);
  if (fabsf(top) == INFINITY) {
    if (thread_index() == 0) *id = best.id;
    return;
  }
  const auto weight = [&](unsigned rank) { return expf((value_of(rank) - top) / job.op.temperature); };
  const auto mass = [&](unsigned rank) { return static_cast<Mass>(ceilf(weight(rank) * job.unit)); };
  const auto one = [](unsigned /*rank*/) { return Mass{1}; };
  const bool cuts_k = job.op.top_k > 0 && job.op.top_k < job.cols;
  const bool cuts_p = job.op.top_p < 1.0F;

  // The k-th best of the threads is no higher than the k-th best of the row. Without top-k, all the ids of a
  // negligible weight together hold less than top-p drops.
  unsigned least = 0;
  if (cuts_k)
    least = highest_rank([&](unsigned rank) { return __syncthreads_count(own_rank >= rank) >= job.op.top_k; });
  const float negligible = cuts_p ? 0.5F * (1.0F - fmaxf(job.op.top_p, 0.0F)) / static_cast<float>(job.cols) : 0.0F;
  const int stretch = (job.cols + warp_count() - 1) / warp_count();
  const int first = min(warp_index() * stretch, job.cols);
  Shortlist list{job.lists[blockIdx.x] + first, 0};
  Mass total = 0;
  list.fill(row, first, min(first + stretch, job.cols), [&](unsigned rank) {
    if (cuts_k) return rank >= least;
    total += mass(rank);
    return weight(rank) >= negligible;
  });

  if (cuts_k) {
    const auto wanted = static_cast<Mass>(job.op.top_k);
    least = highest_rank([&](unsigned rank) { return join_block(list.sum(rank, one), Sum{}) >= wanted; });
    total = list.sum(least, mass);
  }
  if (cuts_p) {
    const double wanted = job.op.top_p * static_cast<double>(join_block(total, Sum{}));
    const auto enough = [&](unsigned rank) {
      return rank <= least || static_cast<double>(join_block(list.sum(rank, mass), Sum{})) >= wanted;
    };
    least = min(highest_rank(enough), best.rank);
  }
  const float least_weight = fminf(job.op.min_p, 1.0F);
  draw(id, list, *job.uniform[blockIdx.x],
       [&](unsigned rank) { return rank >= least && weight(rank) >= least_weight ? mass(rank) : 0; });
}

inline int choices(Input logits) {
  constexpr Index most = Index{1} << 30;
  if (logits.cols() > most) throw InputError("CUDA chooses among at most ", most, " ids, not ", logits.cols());
  return static_cast<int>(logits.cols());
}

inline Extent choosing_threads(Input logits) { return {threads_for(logits.cols() / 8, 1024)}; }

struct Marking {
  Rows<float> marks;
  Index cols;
  Rows<const TokenId> ids;

  __device__ void operator()(Index row, Index at) const {
    const TokenId id = ids[row][at];
    if (id >= 0 && id < cols) marks[row][id] = 1.0F;
  }
};

struct Penalizing : op::Penalize {
  static constexpr int kInputs = 2;
  __device__ float operator()(float x, float mark, float) const {
    return mark == 0.0F ? x : x > 0.0F ? x / penalty : x * penalty;
  }
};

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::ArgMax /*op*/, MutableView<Cuda, TokenId> ids, View<Cuda> x) {
  using namespace detail::gpu;
  cuda.launch_early(arg_max_kernel<>, {x.rows()}, choosing_threads(x), rows_of(ids), rows_of(x), choices(x));
}

inline void run(Cuda& cuda, const op::Sample& op, MutableView<Cuda, TokenId> ids, View<Cuda> logits,
                View<Cuda> uniform) {
  using namespace detail::gpu;
  const int cols = choices(logits);
  const auto lists = cuda.scratch<Ranked>(logits.rows(), cols);
  const float unit =
      std::ldexp(1.0F, 30 + std::countl_zero(static_cast<std::uint32_t>(cols)));  // Sums stay below 2^62.
  cuda.launch_early(sample_kernel<>, {logits.rows()}, choosing_threads(logits),
                    {op, rows_of(ids), rows_of(logits), rows_of(uniform), rows_of(lists), cols, unit});
}

inline void run(Cuda& cuda, op::Mark /*op*/, MutableView<Cuda> marks, View<Cuda, TokenId> ids) {
  using namespace detail::gpu;
  for_each(cuda, ids.rows(), ids.cols(), Marking{rows_of(marks), marks.cols(), rows_of(ids)});
}

inline void run(Cuda& cuda, op::Penalize op, MutableView<Cuda> logits, View<Cuda> marks) {
  map(cuda, detail::gpu::Penalizing{op}, logits, logits, marks);
}

}  // namespace lamina
