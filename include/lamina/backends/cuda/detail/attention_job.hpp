#pragma once

#include <cmath>

#include <lamina/backends/cuda/detail/kernel.hpp>
#include <lamina/core/ops/attention.hpp>

// What the attention kernels share: their arguments, and how blocks divide the queries and the positions.
namespace lamina::detail::gpu {

inline constexpr int kAttentionWarps = 4;
inline constexpr int kAttentionThreads = kAttentionWarps * kWarp;
inline constexpr int kMostSplits = 64;

/// One head of one row. Its positions count from its block's origin.
struct Query {
  int begin;
  int end;
  int position;
  int head;
  Index row;
};

/// What one split of the positions adds to a query's softmax. A negative total marks a split with no positions.
struct alignas(8) SplitWeight {
  float top;
  float total;
};

struct AttentionJob {
  op::Attend op;
  Rows<float> y;
  Rows<const float> queries;
  Rows<const float> bias_table;
  Rows<const float> bias_gate;
  const float* slopes = nullptr;
  const float* sinks = nullptr;
  int reach = 0;
  const SegmentEntry* segments = nullptr;
  Index layer = 0;
  Index window = 0;
  bool memory = false;  ///< The layer has memory_rows.
  int cache_heads = 0;
  int group = 0;  ///< Query heads for each head of the cache.
  int dim = 0;
  int padded_dim = 0;
  int value_dim = 0;
  int padded_value_dim = 0;
  bool quads = false;   ///< Each head of the queries and of y is whole, aligned runs of four.
  int query_tiles = 0;  ///< For each segment and head of the cache.
  int splits = 1;
  SplitWeight* split_weights = nullptr;  ///< [rows, heads, splits]
  float* split_values = nullptr;         ///< [rows, heads, splits, value_dim]

  __device__ __forceinline__ Index split_of(const Query& query) const {
    return (query.row * cache_heads * group + query.head) * splits + blockIdx.y;
  }

  __device__ __forceinline__ const float* input(const Query& query) const {
    return queries[query.row] + query.head * dim;
  }

  /// Where this block's sum of weighted values goes, and what it is multiplied by first.
  __device__ __forceinline__ float* output(const Query& query) const {
    return splits > 1 ? split_values + split_of(query) * value_dim : y[query.row] + query.head * value_dim;
  }
  __device__ __forceinline__ float output_factor(float total) const {
    return splits > 1 ? 1.0F : total == 0.0F ? 0.0F : 1.0F / total;
  }

  constexpr bool biased() const { return bias_table.data != nullptr || slopes != nullptr; }

  __device__ __forceinline__ float bias(const Query& query, int key) const {
    const int distance = key - query.position;
    const float slope = slopes != nullptr ? -slopes[query.head] * fabsf(static_cast<float>(distance)) : 0.0F;
    if (bias_table.data == nullptr) return slope;
    const float gate = bias_gate.data != nullptr ? bias_gate[query.row][query.head] : 1.0F;
    return slope + gate * bias_table[query.head][min(max(distance, -reach), reach) + reach];
  }

  /// Whether this block's softmax starts from the sinks.
  __device__ __forceinline__ bool takes_sinks() const { return sinks != nullptr && blockIdx.y == 0; }
};

/// A block's share: up to Queries queries of one head of one segment's cache, in the order [row, head of the group],
/// and one split (grid y) of the positions that they see, in whole tiles of Keys. Grid x is [segment, tile of queries,
/// head]. The splits follow the position in device memory, so a recorded launch suits any length.
template <int Queries, int Keys>
struct AttentionShare {
  Query about[Queries];  ///< The last query stands in for absent ones.
  int count;             ///< Of queries.
  int begin;             ///< The positions that any of them sees, from an origin that starts a tile of the cache.
  int end;
  int from;  ///< Those of this split.
  int to;
  int slot;  ///< Of `from`.
  int slots;
  const void* keys;  ///< Of the head, [slots, padded_dim].
  const void* values;

  /// For the whole block, on a share in shared memory, which spares registers. False if the block has no queries.
  template <class T>
  __device__ __forceinline__ bool find(const AttentionJob& job) {
    const int cache_head = block_index() % job.cache_heads;
    const int tile = block_index() / job.cache_heads;
    const SegmentEntry segment = for_layer(job.segments[tile / job.query_tiles], job.layer, job.memory);
    // The last rows of a causal step see the most, and so go first.
    const int first = (job.query_tiles - 1 - tile % job.query_tiles) * Queries;
    const int queries = min(Queries, static_cast<int>(segment.rows) * job.group - first);
    if (queries <= 0) return false;
    const auto seen = [&](int at) { return seen_by(segment, (first + at) / job.group, job.op.sight, job.window); };
    const Index origin = seen(0).begin / CacheShape::kTile * CacheShape::kTile;
    const auto relative = [&](Index position) { return static_cast<int>(position - origin); };
    if (thread_index() < Queries) {
      const int query = min(thread_index(), queries - 1);
      const int offset = (first + query) / job.group;
      about[thread_index()] = {relative(seen(query).begin), relative(seen(query).end),
                               relative(segment.position + offset),
                               cache_head * job.group + (first + query) % job.group, segment.first_row + offset};
    }
    if (thread_index() == kAttentionThreads - 1) {
      count = queries;
      begin = relative(seen(0).begin);
      end = relative(seen(queries - 1).end);
      const int share = ((end + Keys - 1) / Keys + job.splits - 1) / job.splits * Keys;
      from = static_cast<int>(blockIdx.y) * share;
      to = min(from + share, end);
      const CacheLayer layer = segment.layers[job.layer];
      slots = static_cast<int>(layer.slots);
      slot = static_cast<int>((origin + from) % layer.slots);
      keys = static_cast<const T*>(layer.keys) + cache_head * layer.slots * job.padded_dim;
      values = static_cast<const T*>(layer.values) + cache_head * layer.slots * job.padded_value_dim;
    }
    __syncthreads();
    return true;
  }

  /// Whether the split has no positions; if so, it tells the kernel that joins them.
  __device__ __forceinline__ bool dismissed(const AttentionJob& job) const {
    if (job.splits == 1 || from < to) return false;
    if (thread_index() < count && blockIdx.z == 0) job.split_weights[job.split_of(about[thread_index()])] = {0, -1};
    return true;
  }

  /// The slot that starts the cache's tile after the one at `start`.
  __device__ __forceinline__ int next_slot(int start) const {
    const int next = start + static_cast<int>(CacheShape::kTile);
    return next == slots ? 0 : next;
  }
};

}  // namespace lamina::detail::gpu
