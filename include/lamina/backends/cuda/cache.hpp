#pragma once

#include <lamina/backends/cuda/elementwise.hpp>
#include <lamina/core/detail/fused_ops.hpp>

// The keys and the values of a cache are each [heads, slots, padded size], with zeros in the padding.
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
  int value_dim = 0;  ///< 0 if no values are stored.

  const float* query_weight = nullptr;  ///< If these are given, each head of the queries and the keys is normed first.
  const float* key_weight = nullptr;
  float eps = 0.0F;

  constexpr int heads() const { return query_heads + (value_dim != 0 ? 2 : 1) * cache_heads; }
};

__device__ __forceinline__ SegmentEntry segment_of(const SegmentEntry* segments, int count, Index row) {
  int low = 0;
  for (int high = count; high - low > 1;) {
    const int middle = (low + high) / 2;
    const bool reached = segments[middle].first_row <= row;
    low = reached ? middle : low;
    high = reached ? high : middle;
  }
  return segments[low];
}

/// For a whole warp.
__device__ __forceinline__ float sum_of_squares(const float* values, int count) {
  float squares = 0.0F;
  for (int at = lane_index(); at < count; at += kWarp) squares += values[at] * values[at];
  return join_lanes(squares, Sum{});
}

/// A warp for each head of each row: queries first, then keys, then values. A lane has two pairs of channels at a time.
template <class T>
__global__ void __launch_bounds__(256) place_kernel(PlaceJob job) {
  ptx::release_later_kernels();
  const Index row = blockIdx.x;
  const SegmentEntry segment = segment_of(job.segments, job.segment_count, row);
  const Index position = segment.position + row - segment.first_row;
  const CacheLayer layer = job.cache_heads != 0 ? segment.layers[job.layer] : CacheLayer{nullptr, nullptr, 1};
  int head = static_cast<int>(blockIdx.y) * warp_count() + warp_index();
  if (head >= job.heads()) return;
  const bool query = head < job.query_heads;
  const bool value = head >= job.query_heads + job.cache_heads;
  head -= query ? 0 : job.query_heads + (value ? job.cache_heads : 0);
  const int dim = value ? job.value_dim : job.dim;
  const auto padded_dim = static_cast<int>(round_up(dim, CacheShape::kTile));
  const float* from = (query ? job.queries[row] : value ? job.values[row] : job.keys[row]) + head * dim;
  const float* weight = value ? nullptr : query ? job.query_weight : job.key_weight;
  const Index start = (head * layer.slots + position % layer.slots) * padded_dim;
  const int turned_pairs = value ? 0 : job.turned_pairs;
  if (row == 0 && head == 0 && lane_index() == 0) {
    prefetch(job.frequencies, turned_pairs);
    prefetch(weight, dim);
  }
  ptx::wait_for_earlier_kernels();

  const int pairs = query && weight == nullptr ? turned_pairs : padded_dim / 2;
  const auto channel_of = [&](int pair, int which) {
    return pair < turned_pairs && job.halves ? pair + which * turned_pairs : 2 * pair + which;
  };
  float factor = 1.0F;
  for (int first = 0; first < pairs; first += 2 * kWarp) {
    // Every load is made, of some value that exists, so that no branch keeps them from being in flight together.
    float x[2][2];
    float weights[2][2];
    float frequencies[2];
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      const int pair = first + at / 2 * kWarp + lane_index();
      const int channel = min(channel_of(pair, at % 2), dim - 1);
      x[at / 2][at % 2] = from[channel];
      weights[at / 2][at % 2] = (weight != nullptr ? weight : from)[channel];
      frequencies[at / 2] = *(pair < turned_pairs ? job.frequencies + pair : from);
    }
    float squares = 0.0F;
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      float& channel = x[at / 2][at % 2];
      if (channel_of(first + at / 2 * kWarp + lane_index(), at % 2) >= dim) channel = 0.0F;
      squares += channel * channel;
      channel *= weight != nullptr ? weights[at / 2][at % 2] : 1.0F;
    }
    squares = join_lanes(squares, Sum{});  // Also keeps the lanes' loads ahead of their stores.
    if (weight != nullptr && first == 0) {
      if (dim > 4 * kWarp) squares = sum_of_squares(from, dim);
      factor = 1.0F / sqrtf(squares / static_cast<float>(dim) + job.eps);
    }
#pragma unroll
    for (int at = 0; at < 2; ++at) {
      const int pair = first + at * kWarp + lane_index();
      if (pair >= pairs) continue;
      const float a = x[at][0] * factor;
      const float b = x[at][1] * factor;
      float placed[2] = {a, b};
      if (pair < turned_pairs) {
        float sine = 0.0F;
        float cosine = 0.0F;
        sincosf(static_cast<float>(position) * frequencies[at], &sine, &cosine);
        placed[0] = a * cosine - b * sine;
        placed[1] = b * cosine + a * sine;
      }
#pragma unroll
      for (int which = 0; which < 2; ++which) {
        const int channel = channel_of(pair, which);
        if (!query) {
          static_cast<T*>(value ? layer.values : layer.keys)[start + channel] = narrow<T>(placed[which]);
        } else if (channel < dim) {
          job.queries[row][head * dim + channel] = placed[which];
        }
      }
    }
  }
}

struct Numbering {
  Rows<TokenId> ids;
  const SegmentEntry* segments;
  int count;

  __device__ void operator()(Index row, Index /*col*/) const {
    const SegmentEntry segment = segment_of(segments, count, row);
    *ids[row] = position_id(segment.position + row - segment.first_row);
  }
};

inline PlaceJob place_job(const CacheView<Cuda>& cache, op::Rope rope, DeviceView<> queries, Input keys, Input values,
                          Input frequencies) {
  return {.segments = cache.segments.entries,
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
          .layer = cache.layer,
          .value_dim = values.empty() ? 0 : static_cast<int>(cache.shape.value_size())};
}

inline void place(Queue& queue, const CacheView<Cuda>& cache, const PlaceJob& job) {
  constexpr Index warps = 4;
  queue.launch_early(cache.dtype == DType::f16 ? place_kernel<Half> : place_kernel<float>,
                     {cache.segments.rows, ceil_div(job.heads(), warps)}, {warps * kWarp}, job);
}

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::Positions /*op*/, MutableView<Cuda, TokenId> ids, const SegmentTable<Cuda>& segments) {
  using namespace detail::gpu;
  for_each(cuda, ids.rows(), 1, Numbering{rows_of(ids), segments.entries, static_cast<int>(segments.count)});
}

inline void run(Cuda& cuda, op::Rope op, MutableView<Cuda> x, View<Cuda> frequencies,
                const SegmentTable<Cuda>& segments) {
  detail::gpu::place(cuda, {segments}, detail::gpu::place_job({segments}, op, x, {}, {}, frequencies));
}

inline void run(Cuda& cuda, op::CacheWrite /*op*/, const CacheView<Cuda>& cache, View<Cuda> keys, View<Cuda> values) {
  detail::gpu::place(cuda, cache, detail::gpu::place_job(cache, {cache.shape.head_dim}, {}, keys, values, {}));
}

inline void run(Cuda& cuda, op::RopeCacheWrite op, const CacheView<Cuda>& cache, MutableView<Cuda> queries,
                MutableView<Cuda> keys, View<Cuda> values, View<Cuda> frequencies) {
  detail::gpu::place(cuda, cache, detail::gpu::place_job(cache, op.rope, queries, keys, values, frequencies));
}

inline void run(Cuda& cuda, detail::NormedRopeCacheWrite op, const CacheView<Cuda>& cache, MutableView<Cuda> queries,
                MutableView<Cuda> keys, View<Cuda> values, View<Cuda> frequencies, View<Cuda> query_weight,
                View<Cuda> key_weight) {
  detail::gpu::PlaceJob job = detail::gpu::place_job(cache, op.rope, queries, keys, values, frequencies);
  job.query_weight = query_weight.data();
  job.key_weight = key_weight.data();
  job.eps = op.eps;
  detail::gpu::place(cuda, cache, job);
}

}  // namespace lamina
