#pragma once

#include <cmath>

#include <lamina/backends/cuda/detail/attention_job.hpp>

// Attention in float32, over any cache and heads of any size, a tile of 32 positions at a time.
namespace lamina::detail::gpu {

/// `Dim` channels of 32 positions, on their way from a cache of T to shared memory.
template <class T, int Dim>
class TileInFlight {
 public:
  /// Rows are padded, so that lanes that each read their own meet in no bank.
  using Shared = float[kWarp][Dim + 4];

  /// Positions outside [begin, end) and channels from `padded_dim` on become zeros: the cache may hold anything there.
  __device__ __forceinline__ TileInFlight(const T* tile, int padded_dim, int first_channel, int begin, int end) {
    const int channel = first_channel + my_channel();
#pragma unroll
    for (int at = 0; at < kLoads; ++at) {
      const int key = my_key(at);
      quads_[at] = {};
      if (key >= begin && key < end && channel < padded_dim) {
        quads_[at] = load<kWords>(reinterpret_cast<const unsigned*>(tile + key * padded_dim + channel));
      }
    }
  }

  __device__ __forceinline__ void land(Shared& tile) const {
#pragma unroll
    for (int at = 0; at < kLoads; ++at) {
      const unsigned* words = quads_[at].at;
      store(&tile[my_key(at)][my_channel()],
            Quad{{widen_at<T>(words, 0), widen_at<T>(words, 1), widen_at<T>(words, 2), widen_at<T>(words, 3)}});
    }
  }

 private:
  static constexpr int kWords = 4 / kPerWord<T>;
  static constexpr int kKeysAtOnce = kAttentionThreads / (Dim / 4);
  static constexpr int kLoads = kWarp / kKeysAtOnce;

  __device__ __forceinline__ static int my_channel() { return thread_index() % (Dim / 4) * 4; }
  __device__ __forceinline__ static int my_key(int at) { return at * kKeysAtOnce + thread_index() / (Dim / 4); }

  Pack<unsigned, kWords> quads_[kLoads];
};

/// Adds the products of a warp's queries with the lane's own key.
template <int Mine, int Dim>
__device__ __forceinline__ void add_scores(float (&scores)[Mine], const float (*queries)[Dim], const float* key) {
#pragma unroll 4
  for (int channel = 0; channel < Dim; channel += 4) {
    const Quad of_key = load<4>(key + channel);
#pragma unroll
    for (int query = 0; query < Mine; ++query) {
      const Quad of_query = load<4>(&queries[query][channel]);
#pragma unroll
      for (int at = 0; at < 4; ++at) scores[query] += of_query.at[at] * of_key.at[at];
    }
  }
}

/// The online softmax of one query. A lane holds N channels of the output, and its own share of the total.
template <int N>
struct RunningSoftmax {
  float top = -INFINITY;
  float total = 0.0F;
  float mixed[N] = {};

  /// Takes the score of the lane's key, and returns its weight.
  __device__ __forceinline__ float weigh(float score) {
    const float new_top = fmaxf(top, join_lanes(score, Largest{}));
    const float base = new_top == -INFINITY ? 0.0F : new_top;
    const float fade = expf(top - base);
    const float weight = expf(score - base);
    top = new_top;
    total = total * fade + weight;
#pragma unroll
    for (int at = 0; at < N; ++at) mixed[at] *= fade;
    return weight;
  }
};

template <int Mine, int N, int Pitch>
__device__ __forceinline__ void add_values(RunningSoftmax<N> (&running)[Mine], const float (*weights)[kWarp],
                                           const float (&values)[kWarp][Pitch]) {
#pragma unroll 2
  for (int first = 0; first < kWarp; first += 4) {
    Pack<float, N> of_key[4];
#pragma unroll
    for (int key = 0; key < 4; ++key) of_key[key] = load<N>(&values[first + key][lane_index() * N]);
#pragma unroll
    for (int query = 0; query < Mine; ++query) {
      const Quad weight = load<4>(&weights[query][first]);
#pragma unroll
      for (int at = 0; at < 4 * N; ++at) running[query].mixed[at % N] += weight.at[at / N] * of_key[at / N].at[at % N];
    }
  }
}

__device__ __forceinline__ float final_score(const AttentionJob& job, const Query& query, int key, float product) {
  if (key < query.begin || key >= query.end) return -INFINITY;
  float score = job.op.scale * product;
  if (job.op.cap != 0.0F) score = job.op.cap * tanhf(score / job.op.cap);
  return job.biased() ? score + job.bias(query, key) : score;
}

/// `first` is the lane's first channel.
template <int N>
__device__ __forceinline__ void write_output(const AttentionJob& job, const Query& query,
                                             const RunningSoftmax<N>& running, int first) {
  const float total = join_lanes(running.total, Sum{});
  if (job.splits > 1 && first == 0) job.split_weights[job.split_of(query)] = {running.top, total};
  const float factor = job.output_factor(total);
  float* to = job.output(query);
#pragma unroll
  for (int at = 0; at < N; ++at) {
    if (first + at < job.value_dim) to[first + at] = running.mixed[at] * factor;
  }
}

/// Each warp has Mine of its block's queries. A block makes Dim channels of the output (grid z).
template <class T, int Dim, int Mine>
__global__ void __launch_bounds__(kAttentionThreads, 2) float_attention_kernel(AttentionJob job) {
  constexpr int kQueries = kAttentionWarps * Mine;
  using Tile = TileInFlight<T, Dim>;
  __shared__ AttentionShare<kQueries, kWarp> share;
  __shared__ __align__(16) float queries[kQueries][Dim];
  __shared__ __align__(16) float weights[kQueries][kWarp];
  __shared__ __align__(16) typename Tile::Shared tile;
  if (!share.template find<T>(job)) return;
  await_earlier_kernels();
  if (share.dismissed(job)) return;

  const int mine = warp_index() * Mine;
  const int first_output = static_cast<int>(blockIdx.z) * Dim;
  RunningSoftmax<Dim / kWarp> running[Mine];
#pragma unroll
  for (int at = 0; at < Mine; ++at) {
    if (job.takes_sinks()) running[at] = {job.sinks[share.about[mine + at].head], lane_index() == 0 ? 1.0F : 0.0F};
  }
#pragma unroll 1
  for (int key = share.from, slot = share.slot; key < share.to; key += kWarp, slot = share.next_slot(slot)) {
    const auto fetch = [&](const void* array, int padded_dim, int first_channel) {
      const T* start = static_cast<const T*>(array) + Index{slot} * padded_dim;
      return Tile(start, padded_dim, first_channel, share.begin - key, share.end - key);
    };
    const Tile values = fetch(share.values, job.padded_value_dim, first_output);
    float scores[Mine] = {};
#pragma unroll 1
    for (int channel = 0; channel < job.dim; channel += Dim) {
      const Tile keys = fetch(share.keys, job.padded_dim, channel);
      __syncthreads();
      if (key == share.from || job.dim > Dim) {
#pragma unroll 8
        for (int at = 0; at < kQueries * Dim; at += kAttentionThreads) {
          const int query = (at + thread_index()) / Dim;
          const int col = (at + thread_index()) % Dim;
          queries[query][col] = channel + col < job.dim ? job.input(share.about[query])[channel + col] : 0.0F;
        }
      }
      keys.land(tile);
      __syncthreads();
      if (mine < share.count) add_scores(scores, queries + mine, tile[lane_index()]);
    }
    __syncthreads();
    values.land(tile);
    if (mine < share.count) {
#pragma unroll
      for (int at = 0; at < Mine; ++at) {
        weights[mine + at][lane_index()] =
            running[at].weigh(final_score(job, share.about[mine + at], key + lane_index(), scores[at]));
      }
    }
    __syncthreads();
    if (mine < share.count) add_values(running, weights + mine, tile);
  }
#pragma unroll
  for (int at = 0; at < Mine; ++at) {
    if (mine + at < share.count)
      write_output(job, share.about[mine + at], running[at], first_output + lane_index() * (Dim / kWarp));
  }
}

}  // namespace lamina::detail::gpu
