#pragma once

#include <algorithm>

#include <lamina/backends/cuda/attention_tile.hpp>
#include <lamina/backends/cuda/backend.hpp>

namespace lamina {
namespace detail::gpu {

inline constexpr int kMostSplits = 64;

/// What one split of the positions adds to a query's softmax. A negative total marks a split with no positions.
struct SplitWeight {
  float top;
  float total;
};

struct AttentionJob {
  op::Attend op;
  Rows<float> y;
  Rows<const float> queries;
  Rows<const float> bias_table;
  Rows<const float> bias_gate;
  int reach = 0;
  const SegmentEntry* segments = nullptr;
  Index layer = 0;
  Index window = 0;
  int cache_heads = 0;
  int group = 0;  ///< Query heads for each head of the cache.
  int dim = 0;
  int padded_dim = 0;
  int query_tiles = 0;  ///< For each segment and head of the cache.
  int splits = 1;
  SplitWeight* split_weights = nullptr;  ///< [rows, heads, splits]
  float* split_values = nullptr;         ///< [rows, heads, splits, dim]

  __device__ __forceinline__ Index split_of(const Query& query) const {
    return (query.row * cache_heads * group + query.head) * splits + blockIdx.y;
  }

  __device__ __forceinline__ float score(const Query& query, int key, float product) const {
    if (key < query.begin || key >= query.end) return -INFINITY;
    if (bias_table.data == nullptr) return op.scale * product;
    const float gate = bias_gate.data != nullptr ? bias_gate[query.row][query.head] : 1.0F;
    return op.scale * product + gate * bias_table[query.head][min(max(key - query.position, -reach), reach) + reach];
  }

  /// `first` is the lane's first channel.
  template <int N>
  __device__ __forceinline__ void write(const Query& query, const RunningSoftmax<N>& running, int first) const {
    const float total = join_lanes(running.total, Sum{});
    const float factor = splits > 1 ? 1.0F : total == 0.0F ? 0.0F : 1.0F / total;
    float* to = splits > 1 ? split_values + split_of(query) * dim : y[query.row] + query.head * dim;
    if (splits > 1 && first == 0) split_weights[split_of(query)] = {running.top, total};
#pragma unroll
    for (int at = 0; at < N; ++at) {
      if (first + at < dim) to[first + at] = running.mixed[at] * factor;
    }
  }
};

/// A block takes 4 * Mine queries that share a head of the cache, in the order [row, head of the group]; one split of
/// the positions that they see (grid y); and Dim channels of the output (grid z). Each warp has Mine of the queries.
/// The splits follow the position in device memory, so a recorded launch suits any length.
template <class T, int Dim, int Mine>
__global__ void __launch_bounds__(kAttentionThreads, sizeof(T) == 2 ? 3 : 2) attention_kernel(AttentionJob job) {
  constexpr int kQueries = kAttentionWarps * Mine;
  using Tile = TileInFlight<T, Dim>;
  __shared__ Query about[kQueries];
  __shared__ __align__(16) float queries[kQueries][Dim];
  __shared__ __align__(16) float weights[kQueries][kWarp];
  __shared__ __align__(16) typename Tile::Shared tile;

  // The last rows of a causal step see the most, and so go first.
  const int first = (job.query_tiles - 1 - block_index() % job.query_tiles) * kQueries;
  const int cache_head = block_index() / job.query_tiles % job.cache_heads;
  const SegmentEntry segment = job.segments[block_index() / job.query_tiles / job.cache_heads];
  const int count = min(kQueries, static_cast<int>(segment.rows) * job.group - first);
  if (count <= 0) return;
  const auto seen = [&](int query) { return seen_by(segment, (first + query) / job.group, job.op.sight, job.window); };
  const Index origin = seen(0).begin / kWarp * kWarp;
  const auto relative = [&](Index position) { return static_cast<int>(position - origin); };
  const int begin = relative(seen(0).begin);
  const int end = relative(seen(count - 1).end);
  const int share = ((end + kWarp - 1) / kWarp + job.splits - 1) / job.splits * kWarp;
  const int from = static_cast<int>(blockIdx.y) * share;
  const int to = min(from + share, end);
  if (thread_index() < kQueries) {
    const int query = min(thread_index(), count - 1);
    const int offset = (first + query) / job.group;
    about[thread_index()] = {relative(seen(query).begin), relative(seen(query).end),
                             relative(segment.position + offset), cache_head * job.group + (first + query) % job.group,
                             segment.first_row + offset};
  }
  const CacheLayer layer = segment.layers[job.layer];
  Index slot = (origin + from) % layer.slots;
  __syncthreads();
  await_earlier_kernels();
  if (job.splits > 1 && from >= to) {
    if (thread_index() < count && blockIdx.z == 0) job.split_weights[job.split_of(about[thread_index()])] = {0, -1};
    return;
  }

  const int mine = warp_index() * Mine;
  const int first_output = static_cast<int>(blockIdx.z) * Dim;
  RunningSoftmax<Dim / kWarp> running[Mine];
#pragma unroll 1
  for (int key = from; key < to; key += kWarp, slot = slot + kWarp == layer.slots ? 0 : slot + kWarp) {
    const auto fetch = [&](const void* array, int first_channel) {
      const T* start = static_cast<const T*>(array) + (cache_head * layer.slots + slot) * job.padded_dim;
      return Tile(start, job.padded_dim, first_channel, begin - key, end - key);
    };
    const Tile values = fetch(layer.values, first_output);
    float scores[Mine] = {};
#pragma unroll 1
    for (int channel = 0; channel < job.dim; channel += Dim) {
      const Tile keys = fetch(layer.keys, channel);
      __syncthreads();
      if (key == from || job.dim > Dim) {
#pragma unroll 8
        for (int at = 0; at < kQueries * Dim; at += kAttentionThreads) {
          const int query = (at + thread_index()) / Dim;
          const int col = (at + thread_index()) % Dim;
          const float* source = job.queries[about[query].row] + about[query].head * job.dim + channel;
          queries[query][col] = channel + col < job.dim ? source[col] : 0.0F;
        }
      }
      keys.land(tile);
      __syncthreads();
      if (mine < count) add_scores(scores, queries + mine, tile[lane_index()]);
    }
    __syncthreads();
    values.land(tile);
    if (mine < count) {
#pragma unroll
      for (int at = 0; at < Mine; ++at) {
        weights[mine + at][lane_index()] =
            running[at].weigh(job.score(about[mine + at], key + lane_index(), scores[at]));
      }
    }
    __syncthreads();
    if (mine < count) add_values(running, weights + mine, tile);
  }
#pragma unroll
  for (int at = 0; at < Mine; ++at) {
    if (mine + at < count) job.write(about[mine + at], running[at], first_output + lane_index() * (Dim / kWarp));
  }
}

/// A block joins the splits of one head of one row. Those that have positions come first.
template <class = void>
__global__ void __launch_bounds__(256) attention_join_kernel(AttentionJob job) {
  __shared__ float factors[kMostSplits];
  const int heads = job.cache_heads * job.group;
  const Index first = Index{blockIdx.x} * job.splits;
  await_earlier_kernels();
  const SplitWeight mine = thread_index() < job.splits ? job.split_weights[first + thread_index()] : SplitWeight{0, -1};
  const bool used = !(mine.total < 0.0F);
  const float top = join_block(used ? mine.top : -INFINITY, Largest{}, -INFINITY);
  const float factor = used && mine.top != -INFINITY ? expf(mine.top - top) : 0.0F;
  const float total = join_block(factor * mine.total, Sum{});
  if (used) factors[thread_index()] = total == 0.0F ? 0.0F : factor / total;
  const int count = __syncthreads_count(used);
  for (int channel = thread_index(); channel < job.dim; channel += thread_count()) {
    float sum = 0.0F;
#pragma unroll 8
    for (int split = 0; split < count; ++split) {
      sum += factors[split] * job.split_values[(first + split) * job.dim + channel];
    }
    job.y[block_index() / heads][block_index() % heads * job.dim + channel] = sum;
  }
}

template <int Dim, int Mine>
void attend(Queue& queue, AttentionJob job, const CacheView<Cuda>& cache) {
  job.query_tiles = static_cast<int>(ceil_div(cache.segments.most_rows * job.group, kAttentionWarps * Mine));
  const Index blocks = cache.segments.count * job.cache_heads * job.query_tiles;
  // Splits fill the device, but over a cache of two tiles they save less than joining them costs.
  const Index tiles = cache.most_slots / kWarp;
  const Index most_splits = tiles <= 2 ? 1 : std::min(tiles, Index{kMostSplits});
  job.splits = static_cast<int>(std::clamp<Index>(3 * queue.multiprocessors() / blocks, 1, most_splits));
  const Index joins = job.splits > 1 ? cache.segments.rows * job.cache_heads * job.group : 0;
  const auto split_weights = queue.scratch<SplitWeight>(joins, job.splits);
  const auto split_values = queue.scratch(joins * job.splits, job.dim);
  job.split_weights = split_weights.data();
  job.split_values = split_values.data();
  queue.launch_early(cache.dtype == DType::f16 ? attention_kernel<Half, Dim, Mine> : attention_kernel<float, Dim, Mine>,
                     {blocks, job.splits, ceil_div(job.dim, Dim)}, {kAttentionThreads}, job);
  queue.launch_early(attention_join_kernel<>, {joins}, {threads_for(std::max(job.dim, job.splits), 256)}, job);
}

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::Attend op, MutableView<Cuda> y, View<Cuda> queries, const CacheView<Cuda>& cache,
                const DistanceBias<Cuda>& bias) {
  using namespace detail::gpu;
  if (y.empty()) return;
  const AttentionJob job{.op = op,
                         .y = rows_of(y),
                         .queries = rows_of(queries),
                         .bias_table = rows_of(bias.table),
                         .bias_gate = rows_of(bias.gate),
                         .reach = static_cast<int>(bias.table.cols() / 2),
                         .segments = cache.segments.entries,
                         .layer = cache.layer,
                         .window = cache.shape.window,
                         .cache_heads = static_cast<int>(cache.shape.heads),
                         .group = static_cast<int>(queries.cols() / cache.shape.head_dim / cache.shape.heads),
                         .dim = static_cast<int>(cache.shape.head_dim),
                         .padded_dim = static_cast<int>(cache.shape.padded_dim())};
  const bool few = cache.segments.most_rows * job.group <= 16;
  if (job.dim <= 64) return few ? attend<64, 2>(cuda, job, cache) : attend<64, 8>(cuda, job, cache);
  return few ? attend<128, 2>(cuda, job, cache) : attend<128, 8>(cuda, job, cache);
}

}  // namespace lamina
