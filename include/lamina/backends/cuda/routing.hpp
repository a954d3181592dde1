#pragma once

#include <cfloat>
#include <cmath>

#include <lamina/backends/cuda/elementwise.hpp>

namespace lamina {
namespace detail::gpu {

struct RouteJob {
  op::Route op;
  Rows<TokenId> ids;
  Rows<float> weights;
  Rows<const float> logits;
  const float* bias;
  int experts;
  int chosen;
};

/// How many of the merits come before one of them.
__device__ __forceinline__ int rank_among(const float* merits, int count, int own) {
  int rank = 0;
  for (int at = 0; at < count; ++at)
    rank += merits[at] > merits[own] || (merits[at] == merits[own] && at < own) ? 1 : 0;
  return rank;
}

/// For the whole block. `worth` is room for a value of each group.
__device__ __forceinline__ void drop_groups(const RouteJob& job, float* merits, float* worth) {
  const auto groups = static_cast<int>(job.op.groups);
  const int size = job.experts / groups;
  for (int group = thread_index(); group < groups; group += thread_count()) {
    float best = -FLT_MAX;
    float second = size == 1 ? 0.0F : -FLT_MAX;
    for (int at = group * size; at < (group + 1) * size; ++at) {
      second = fmaxf(second, fminf(best, merits[at]));
      best = fmaxf(best, merits[at]);
    }
    worth[group] = best + second;
  }
  __syncthreads();
  for (int at = thread_index(); at < job.experts; at += thread_count()) {
    if (rank_among(worth, groups, at / size) >= job.op.kept_groups) merits[at] = -FLT_MAX;
  }
  __syncthreads();
}

/// A block for each row, and a thread for each expert, which finds its own rank.
template <class = void>
__global__ void __launch_bounds__(256) route_kernel(RouteJob job) {
  __shared__ float scores[op::Route::kMostExperts];
  __shared__ float merits[op::Route::kMostExperts];
  __shared__ float worth[op::Route::kMostExperts];
  await_earlier_kernels();
  const float* logits = job.logits[blockIdx.x];
  const auto for_mine = [&](auto visit) {
    for (int at = thread_index(); at < job.experts; at += thread_count()) visit(at);
  };
  float top = -INFINITY;
  float sum = 0.0F;
  if (job.op.score == RouteScore::softmax) {
    for_mine([&](int at) { top = fmaxf(top, logits[at]); });
    top = join_block(top, Largest{}, -INFINITY);
    for_mine([&](int at) { sum += expf(logits[at] - top); });
    sum = join_block(sum, Sum{});
  }
  for_mine([&](int at) {
    const float score =
        job.op.score == RouteScore::softmax ? expf(logits[at] - top) / sum : activate(Activation::sigmoid, logits[at]);
    const float merit = score + (job.bias != nullptr ? job.bias[at] : 0.0F);
    scores[at] = std::isnan(merit) ? merit : score;
    merits[at] = std::isnan(merit) ? kNanMerit : merit;
  });
  __syncthreads();
  if (job.op.kept_groups < job.op.groups) drop_groups(job, merits, worth);

  float* const chosen = worth;  // The scores, by rank.
  for_mine([&](int at) {
    const int rank = rank_among(merits, job.experts, at);
    if (rank >= job.chosen) return;
    job.ids[blockIdx.x][rank] = at;
    chosen[rank] = scores[at];
  });
  __syncthreads();
  float total = kLeastRouteTotal;
  for (int rank = 0; rank < job.chosen; ++rank) total += chosen[rank];
  for (int rank = thread_index(); rank < job.chosen; rank += thread_count()) {
    job.weights[blockIdx.x][rank] = chosen[rank] / (job.op.normalize ? total : 1.0F) * job.op.scale;
  }
}

}  // namespace detail::gpu

inline void run(Cuda& cuda, const op::Route& op, MutableView<Cuda, TokenId> ids, MutableView<Cuda> weights,
                View<Cuda> logits, View<Cuda> bias) {
  using namespace detail::gpu;
  cuda.launch_early(route_kernel<>, {logits.rows()}, {threads_for(logits.cols(), 256)},
                    {op, rows_of(ids), rows_of(weights), rows_of(logits), rows_of(bias).data,
                     static_cast<int>(logits.cols()), static_cast<int>(ids.cols())});
}

}  // namespace lamina
