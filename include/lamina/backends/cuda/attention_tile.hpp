#pragma once

#include <cmath>

#include <lamina/backends/cuda/kernel.hpp>
#include <lamina/core/ops/attention.hpp>

// What a block of the attention kernel does with one tile of 32 positions.
namespace lamina::detail::gpu {

inline constexpr int kAttentionWarps = 4;
inline constexpr int kAttentionThreads = kAttentionWarps * kWarp;

/// One head of one row. Its positions count from the block's first tile.
struct Query {
  int begin;
  int end;
  int position;
  int head;
  Index row;
};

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

}  // namespace lamina::detail::gpu
