#pragma once

#include <lamina/backends/cuda/backend.hpp>

// The keys and the values of a cache are each [heads, slots, padded_dim], with zeros in the padding.
namespace lamina {
namespace detail::gpu {

/// Turns the queries in place, and stores turned keys and plain values. Either half may have no heads.
struct PlaceJob {
  const SegmentEntry* segments = nullptr;
  int segment_count = 0;
  int dim = 0;
  Rows<float> queries;
  int query_heads = 0;
  const float* frequencies = nullptr;
  int turned_pairs = 0;
  bool halves = false;
  Rows<const float> keys;
  Rows<const float> values;
  int cache_heads = 0;
  Index layer = 0;

  constexpr int padded_dim() const { return static_cast<int>(round_up(dim, CacheShape::kTile)); }

  /// Pairs of channels in a row.
  constexpr int pairs() const { return (query_heads + 2 * cache_heads) * padded_dim() / 2; }
};

__device__ __forceinline__ SegmentEntry segment_of(const PlaceJob& job, Index row) {
  int low = 0;
  for (int high = job.segment_count; high - low > 1;) {
    const int middle = (low + high) / 2;
    const bool reached = job.segments[middle].first_row <= row;
    low = reached ? middle : low;
    high = reached ? high : middle;
  }
  return job.segments[low];
}

/// A thread for each pair of channels of each head: queries first, then keys, then values.
template <class T>
__global__ void __launch_bounds__(256) place_kernel(PlaceJob job) {
  const Index row = blockIdx.x;
  const SegmentEntry segment = segment_of(job, row);
  const Index position = segment.position + row - segment.first_row;
  const CacheLayer layer = job.cache_heads != 0 ? segment.layers[job.layer] : CacheLayer{nullptr, nullptr, 1};
  const Index slot = position % layer.slots;
  await_earlier_kernels();

  const int item = static_cast<int>(blockIdx.y) * thread_count() + thread_index();
  if (item >= job.pairs()) return;
  const int pair = item % (job.padded_dim() / 2);
  int head = item / (job.padded_dim() / 2);
  const bool query = head < job.query_heads;
  const bool value = head >= job.query_heads + job.cache_heads;
  head -= query ? 0 : job.query_heads + (value ? job.cache_heads : 0);
  const bool turned = !value && pair < job.turned_pairs;
  if (query && !turned) return;

  const int first = turned && job.halves ? pair : 2 * pair;
  const int second = first + (turned && job.halves ? job.turned_pairs : 1);
  const float* from = (query ? job.queries[row] : value ? job.values[row] : job.keys[row]) + head * job.dim;
  float a = first < job.dim ? from[first] : 0.0F;
  float b = second < job.dim ? from[second] : 0.0F;
  if (turned) {
    float sine = 0.0F;
    float cosine = 0.0F;
    sincosf(static_cast<float>(position) * job.frequencies[pair], &sine, &cosine);
    const float new_a = a * cosine - b * sine;
    b = b * cosine + a * sine;
    a = new_a;
  }
  if (query) {
    job.queries[row][head * job.dim + first] = a;
    job.queries[row][head * job.dim + second] = b;
  } else {
    T* to = static_cast<T*>(value ? layer.values : layer.keys) + (head * layer.slots + slot) * job.padded_dim();
    to[first] = narrow<T>(a);
    to[second] = narrow<T>(b);
  }
}

inline void place(Queue& queue, const CacheView<Cuda>& cache, op::Rope rope, DeviceView<> queries, Input keys,
                  Input values, Input frequencies) {
  const PlaceJob job{.segments = cache.segments.entries,
                     .segment_count = static_cast<int>(cache.segments.count),
                     .dim = static_cast<int>(rope.head_dim),
                     .queries = rows_of(queries),
                     .query_heads = static_cast<int>(queries.cols() / rope.head_dim),
                     .frequencies = frequencies.data(),
                     .turned_pairs = static_cast<int>(frequencies.cols()),
                     .halves = rope.pairs == RopePairs::halves,
                     .keys = rows_of(keys),
                     .values = rows_of(values),
                     .cache_heads = static_cast<int>(cache.shape.heads),
                     .layer = cache.layer};
  const Index threads = threads_for(job.pairs(), 256);
  queue.launch_early(cache.dtype == DType::f16 ? place_kernel<Half> : place_kernel<float>,
                     {cache.segments.rows, ceil_div(job.pairs(), threads)}, {threads}, job);
}

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::Rope op, MutableView<Cuda> x, View<Cuda> frequencies,
                const SegmentTable<Cuda>& segments) {
  detail::gpu::place(cuda, {segments}, op, x, {}, {}, frequencies);
}

inline void run(Cuda& cuda, op::CacheWrite /*op*/, const CacheView<Cuda>& cache, View<Cuda> keys, View<Cuda> values) {
  detail::gpu::place(cuda, cache, {cache.shape.head_dim}, {}, keys, values, {});
}

inline void run(Cuda& cuda, op::RopeCacheWrite op, const CacheView<Cuda>& cache, MutableView<Cuda> queries,
                MutableView<Cuda> keys, View<Cuda> values, View<Cuda> frequencies) {
  detail::gpu::place(cuda, cache, op.rope, queries, keys, values, frequencies);
}

}  // namespace lamina
