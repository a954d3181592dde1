#pragma once

#include <algorithm>
#include <cstddef>

#include <lamina/backends/cuda/backend.hpp>
#include <lamina/backends/cuda/detail/float_attention.hpp>
#include <lamina/backends/cuda/detail/tensor_attention.hpp>

namespace lamina {
namespace detail::gpu {

inline constexpr int kSplitsInWarp = 8;

/// A block joins the splits of one head of one row; those that have positions come first. Each warp finds all their
/// factors, and sums eight of them, with all its loads in flight at once.
template <class = void>
__global__ void __launch_bounds__(kMostSplits / kSplitsInWarp * kWarp) attention_join_kernel(AttentionJob job) {
  constexpr int kChannels = 4 * kWarp;
  __shared__ float of_warp[kMostSplits / kSplitsInWarp][kChannels];
  const int heads = job.cache_heads * job.group;
  const Index first = Index{blockIdx.x} * job.splits;
  float* y = job.y[block_index() / heads] + block_index() % heads * job.value_dim;
  await_earlier_kernels();

  const auto weight_of = [&](int split) {
    return split < job.splits ? job.split_weights[first + split] : SplitWeight{0, -1};
  };
  const SplitWeight low = weight_of(lane_index());
  const SplitWeight high = weight_of(kWarp + lane_index());
  const auto used = [](SplitWeight weight) { return !(weight.total < 0.0F); };
  const int count = __popc(__ballot_sync(kAllLanes, used(low))) + __popc(__ballot_sync(kAllLanes, used(high)));
  const int mine = warp_index() * kSplitsInWarp;
  for (int start = 0; start < job.value_dim; start += kChannels) {
    Quad values[kSplitsInWarp];
    load_quads(values, job.quads, [&](int at) {
      return QuadSource{job.split_values + (first + mine + at) * job.value_dim, start + 4 * lane_index(),
                        mine + at < count ? job.value_dim : 0};
    });
    const float top = join_lanes(fmaxf(used(low) ? low.top : -INFINITY, used(high) ? high.top : -INFINITY), Largest{});
    const auto fade = [&](SplitWeight weight) {
      return used(weight) && weight.top != -INFINITY ? expf(weight.top - top) : 0.0F;
    };
    const float total = join_lanes(fade(low) * low.total + fade(high) * high.total, Sum{});
    const float share = total == 0.0F ? 0.0F : (mine < kWarp ? fade(low) : fade(high)) / total;
    Quad sums{};
#pragma unroll
    for (int at = 0; at < kSplitsInWarp; ++at) {
      const float factor = __shfl_sync(kAllLanes, share, (mine + at) % kWarp);
#pragma unroll
      for (int part = 0; part < 4; ++part) sums.at[part] += factor * values[at].at[part];
    }
    if (start != 0) __syncthreads();
#pragma unroll
    for (int part = 0; part < 4; ++part) of_warp[warp_index()][4 * lane_index() + part] = sums.at[part];
    __syncthreads();
    for (int channel = thread_index(); channel < min(kChannels, job.value_dim - start); channel += thread_count()) {
      float sum = 0.0F;
      for (int warp = 0; warp < warp_count(); ++warp) sum += of_warp[warp][channel];
      y[start + channel] = sum;
    }
  }
}

/// An attention kernel, and what one of its blocks takes.
struct AttentionKernel {
  void (*entry)(AttentionJob);
  Index queries;
  Index keys;  ///< In a tile.
  Index channels;
  Index blocks_wanted;  ///< For each multiprocessor.
  std::size_t shared_bytes = 0;
};

inline Index attention_blocks(const AttentionJob& job, const CacheView<Cuda>& cache, Index queries) {
  return cache.segments.count * job.cache_heads * ceil_div(cache.segments.most_rows * job.group, queries);
}

inline void attend(Queue& queue, AttentionJob job, const CacheView<Cuda>& cache, const AttentionKernel& kernel) {
  job.query_tiles = static_cast<int>(ceil_div(cache.segments.most_rows * job.group, kernel.queries));
  const Index blocks = attention_blocks(job, cache, kernel.queries);
  // Splits fill the device, but over a cache of two tiles they save less than joining them costs.
  const Index tiles = ceil_div(cache.most_slots, kernel.keys);
  const Index most_splits = tiles <= 2 ? 1 : std::min(tiles, Index{kMostSplits});
  job.splits =
      static_cast<int>(std::clamp<Index>(kernel.blocks_wanted * queue.multiprocessors() / blocks, 1, most_splits));
  const Index joins = job.splits > 1 ? cache.segments.rows * job.cache_heads * job.group : 0;
  const auto split_weights = queue.scratch<SplitWeight>(joins, job.splits);
  const auto split_values = queue.scratch(joins * job.splits, job.value_dim);
  job.split_weights = split_weights.data();
  job.split_values = split_values.data();
  queue.launch_early_with(kernel.shared_bytes, kernel.entry,
                          {blocks, job.splits, ceil_div(job.value_dim, kernel.channels)}, {kAttentionThreads}, job);
  queue.launch_early(attention_join_kernel<>, {joins}, {ceil_div(job.splits, kSplitsInWarp) * kWarp}, job);
}

template <class T, int Dim>
void attend_in_floats(Queue& queue, const AttentionJob& job, const CacheView<Cuda>& cache) {
  const bool few = cache.segments.most_rows * job.group <= 16;
  const auto entry = few ? float_attention_kernel<T, Dim, 2> : float_attention_kernel<T, Dim, 8>;
  attend(queue, job, cache, {entry, Index{kAttentionWarps} * (few ? 2 : 8), kWarp, Dim, 3});
}

template <int Dim, int Queries>
AttentionKernel tensor_attention() {
  using Block = TensorAttention<Dim, Queries>;
  return {
      tensor_attention_kernel<Dim, Queries>, Queries, Block::kKeys, Dim, Queries == 16 ? 3 : 1, Block::kSharedBytes};
}

/// Larger blocks read the cache less often, as long as there are enough of them.
template <int Dim>
void attend_on_tensor_cores(Queue& queue, const AttentionJob& job, const CacheView<Cuda>& cache) {
  if (cache.segments.most_rows * job.group <= 32) return attend(queue, job, cache, tensor_attention<Dim, 16>());
  const bool plain = job.op.cap == 0.0F && !job.biased() && job.sinks == nullptr;
  const bool plenty = attention_blocks(job, cache, 128) >= 2 * queue.multiprocessors();
  attend(queue, job, cache, plain && plenty ? tensor_attention<Dim, 128>() : tensor_attention<Dim, 64>());
}

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::Attend op, MutableView<Cuda> y, View<Cuda> queries, const CacheView<Cuda>& cache,
                const DistanceBias<Cuda>& bias) {
  using namespace detail::gpu;
  if (y.empty()) return;
  AttentionJob job{.op = op,
                   .y = rows_of(y),
                   .queries = rows_of(queries),
                   .bias_table = rows_of(bias.table),
                   .bias_gate = rows_of(bias.gate),
                   .slopes = rows_of(bias.slopes).data,
                   .sinks = rows_of(bias.sinks).data,
                   .reach = static_cast<int>(bias.table.cols() / 2),
                   .segments = cache.segments.entries,
                   .layer = cache.layer,
                   .window = cache.shape.window,
                   .memory = cache.shape.memory_rows != 0,
                   .cache_heads = static_cast<int>(cache.shape.heads),
                   .group = static_cast<int>(queries.cols() / cache.shape.head_dim / cache.shape.heads),
                   .dim = static_cast<int>(cache.shape.head_dim),
                   .padded_dim = static_cast<int>(cache.shape.padded_dim()),
                   .value_dim = static_cast<int>(cache.shape.value_size()),
                   .padded_value_dim = static_cast<int>(cache.shape.padded_value_size())};
  job.quads = job.dim % 4 == 0 && job.value_dim % 4 == 0 && in_quads(y, queries);
  if (cache.dtype == DType::f32)
    return (job.dim <= 64 ? attend_in_floats<float, 64> : attend_in_floats<float, 128>)(cuda, job, cache);
  if (job.dim > 128 || job.value_dim != job.dim || !cuda.tensor_kernels())
    return attend_in_floats<detail::Half, 128>(cuda, job, cache);
  (job.dim <= 64 ? attend_on_tensor_cores<64> : attend_on_tensor_cores<128>)(cuda, job, cache);
}

}  // namespace lamina
