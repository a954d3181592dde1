#pragma once

#include <cmath>
#include <numbers>

#include <lamina/backends/cuda/detail/attention_job.hpp>

// Attention over an F16 cache on the tensor cores, in FlashAttention-2's form. Scores stay in registers, and are held
// in powers of two. For g and t, see ptx.hpp.
namespace lamina::detail::gpu {

/// Rows of Dim F16 channels in shared memory. They are padded by a 16-byte chunk, so that eight rows meet in no bank.
template <int Dim>
struct HalfTile {
  static constexpr int kChunks = Dim / 8;
  static constexpr int kPitch = kChunks + 1;

  uint4* chunks;

  __device__ __forceinline__ uint4* at(int row, int chunk) const { return chunks + row * kPitch + chunk; }
};

/// A block of Queries queries. With 16, its warps all find the same scores, and share out the channels of the output;
/// with more, they share out the queries.
template <int Dim, int Queries>
class TensorAttention {
 public:
  static constexpr int kKeys = 64;
  static constexpr std::size_t kSharedBytes = sizeof(uint4) * HalfTile<Dim>::kPitch * (Queries + 2 * kKeys);
  static constexpr bool kAdjusts = Queries < 128;  ///< Whether it has the registers for a cap, a bias or sinks.
  using Share = AttentionShare<Queries, kKeys>;

  __device__ __forceinline__ TensorAttention(const AttentionJob& job, const Share& share) : job_(job), share_(share) {
#pragma unroll
    for (float& top : top_) top = -INFINITY;
  }

  /// Earlier positions are far from the caches by now, and can be on their way while earlier kernels run.
  __device__ __forceinline__ void prefetch() const {
    if (lane_index() != 0) return;
    const void* array = warp_index() % 2 == 0 ? share_.keys : share_.values;
    const int half = warp_index() / 2;
    const int rows = min(share_.to - share_.from - half * kWarp, kWarp);
    gpu::prefetch(row_in(array, half == 0 ? share_.slot : share_.next_slot(share_.slot)),
                  Index{rows} * job_.padded_dim);
  }

  /// While one of the keys and the values is used, the other is copied.
  __device__ __forceinline__ void run() {
    int slot = share_.slot;
    fetch(keys(), share_.keys, share_.from, slot);
    fetch(values(), share_.values, share_.from, slot);
    load_queries();
    if (kAdjusts && job_.takes_sinks()) start_from_sinks();
#pragma unroll 1
    for (int key = share_.from; key < share_.to; key += kKeys) {
      if (key == share_.from) {
        ptx::await_copies<1>();
        __syncthreads();
      } else {
        ptx::await_copies<0>();
        __syncthreads();
        fetch(values(), share_.values, key, slot);
      }
      Scores scores = {};
      multiply_keys(scores);
      ptx::await_copies<0>();
      __syncthreads();
      slot = share_.next_slot(share_.next_slot(slot));
      if (key + kKeys < share_.to) fetch(keys(), share_.keys, key + kKeys, slot);
      adjust(scores, key);
      raise_tops(scores);
      add_values(scores);
    }
    ptx::await_copies<0>();
    write();
  }

 private:
  using Tile = HalfTile<Dim>;
  static constexpr bool kSharesChannels = Queries == 16;
  static constexpr int kBands = kSharesChannels ? 1 : Queries / 16 / kAttentionWarps;  // Of 16 queries, in a warp.
  static constexpr int kLines = 2 * kBands;                                            // The queries of a lane.
  static constexpr int kOutputChunks = Tile::kChunks / (kSharesChannels ? kAttentionWarps : 1);
  static constexpr float kLog2e = std::numbers::log2e_v<float>;
  static constexpr unsigned kOnes = 0x3C003C00U;  // Two of them in F16.
  using Scores = float[kBands][kKeys / 8][4];

  __device__ __forceinline__ static Tile keys() { return {reinterpret_cast<uint4*>(ptx::dynamic_shared())}; }
  __device__ __forceinline__ static Tile values() { return {keys().chunks + kKeys * Tile::kPitch}; }
  __device__ __forceinline__ static Tile queries() { return {values().chunks + kKeys * Tile::kPitch}; }
  __device__ __forceinline__ static int first_query() { return kSharesChannels ? 0 : warp_index() * 16 * kBands; }
  __device__ __forceinline__ static int first_chunk() { return kSharesChannels ? warp_index() * kOutputChunks : 0; }
  __device__ __forceinline__ static int query_of(int line) { return first_query() + 8 * line + lane_index() / 4; }

  __device__ __forceinline__ const Half* row_in(const void* array, int slot) const {
    return static_cast<const Half*>(array) + Index{slot} * job_.padded_dim;
  }

  /// Positions that no query sees become zeros, as the cache may hold anything there.
  __device__ __forceinline__ void fetch(Tile tile, const void* array, int key, int slot) const {
    constexpr int kRowsAtOnce = kAttentionThreads / Tile::kChunks;
    const int chunk = thread_index() % Tile::kChunks;
    const int first_row = thread_index() / Tile::kChunks;
    const bool stored = chunk * 8 < job_.padded_dim;
    const int begin = share_.begin - key - first_row;
    const int end = stored ? share_.end - key - first_row : 0;
#pragma unroll
    for (int half = 0; half < kKeys; half += kWarp, slot = share_.next_slot(slot)) {
      const Half* from = row_in(array, slot + first_row) + (stored ? chunk * 8 : 0);
#pragma unroll
      for (int row = 0; row < kWarp; row += kRowsAtOnce) {
        ptx::start_copy(tile.at(first_row + half + row, chunk), from + row * job_.padded_dim,
                        half + row >= begin && half + row < end);
      }
    }
    ptx::commit_copies();
  }

  __device__ __forceinline__ void load_queries() const {
    constexpr int kRowsAtOnce = kAttentionThreads / (Dim / 4);
    constexpr int kAtOnce = Queries / kRowsAtOnce < 8 ? Queries / kRowsAtOnce : 8;
    const float scale = job_.op.scale * kLog2e;
    const int col = thread_index() % (Dim / 4) * 4;
#pragma unroll 1
    for (int first = thread_index() / (Dim / 4); first < Queries; first += kAtOnce * kRowsAtOnce) {
      Quad x[kAtOnce];
      load_quads(x, job_.quads,
                 [&](int at) { return QuadSource{job_.input(share_.about[first + at * kRowsAtOnce]), col, job_.dim}; });
#pragma unroll
      for (int at = 0; at < kAtOnce; ++at) {
        for (float& value : x[at].at) value *= scale;
        store(reinterpret_cast<Half*>(queries().at(first + at * kRowsAtOnce, col / 8)) + col % 8,
              narrow_all<Half>(x[at]));
      }
    }
  }

  __device__ __forceinline__ void start_from_sinks() {
#pragma unroll
    for (int line = 0; line < kLines; ++line) {
      top_[line] = kLog2e * job_.sinks[share_.about[query_of(line)].head];
      totals_[line / 2][line % 2 * 2] = 1.0F;
    }
  }

  __device__ __forceinline__ static void multiply_keys(Scores& scores) {
    const int lane = lane_index();
#pragma unroll
    for (int chunk = 0; chunk < Tile::kChunks; chunk += 2) {
      unsigned a[kBands][4];
#pragma unroll
      for (int band = 0; band < kBands; ++band) {
        ptx::load_matrices(a[band], queries().at(first_query() + 16 * band + lane % 16, chunk + lane / 16));
      }
#pragma unroll
      for (int eight = 0; eight < kKeys / 8; eight += 2) {
        unsigned b[4];
        ptx::load_matrices(b, keys().at(8 * eight + lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2));
#pragma unroll
        for (int band = 0; band < kBands; ++band) {
          ptx::multiply_add<Half>(scores[band][eight], a[band], b[0], b[1]);
          ptx::multiply_add<Half>(scores[band][eight + 1], a[band], b[2], b[3]);
        }
      }
    }
  }

  /// Calls `visit(score, offset)` for each score of a line; its key is 2t + offset into the tile.
  template <class Visit>
  __device__ __forceinline__ static void for_line(Scores& scores, int line, Visit visit) {
#pragma unroll
    for (int at = 0; at < kKeys / 4; ++at) visit(scores[line / 2][at / 2][line % 2 * 2 + at % 2], at / 2 * 8 + at % 2);
  }

  /// The cap, the bias and the mask. Most tiles of a causal prompt need none.
  __device__ __forceinline__ void adjust(Scores& scores, int key) const {
    const int mine = key + lane_index() % 4 * 2;
    if (kAdjusts && job_.op.cap != 0.0F) {
      const float cap = job_.op.cap * kLog2e;
      const float inverse = 1.0F / cap;
#pragma unroll
      for (int line = 0; line < kLines; ++line) {
        for_line(scores, line, [&](float& score, int /*offset*/) { score = cap * tanhf(score * inverse); });
      }
    }
    if (kAdjusts && job_.biased()) {
#pragma unroll
      for (int line = 0; line < kLines; ++line) {
        const Query query = share_.about[query_of(line)];
        for_line(scores, line, [&](float& score, int offset) { score += kLog2e * job_.bias(query, mine + offset); });
      }
    }
    if (key >= share_.about[first_query() + 16 * kBands - 1].begin && key + kKeys <= share_.about[first_query()].end)
      return;
#pragma unroll
    for (int line = 0; line < kLines; ++line) {
      const int begin = share_.about[query_of(line)].begin - mine;
      const auto seen = static_cast<unsigned>(share_.about[query_of(line)].end - mine - begin);
      for_line(scores, line, [&](float& score, int offset) {
        score = static_cast<unsigned>(offset - begin) < seen ? score : -INFINITY;
      });
    }
  }

  /// What a line's scores are counted from: its top, unless it has seen nothing yet.
  __device__ __forceinline__ float base_of(int line) const { return top_[line] == -INFINITY ? 0.0F : top_[line]; }

  /// The online softmax: earlier sums are brought to the new top.
  __device__ __forceinline__ void raise_tops(Scores& scores) {
#pragma unroll
    for (int line = 0; line < kLines; ++line) {
      const float earlier = top_[line];
      for_line(scores, line, [&](float score, int /*offset*/) { top_[line] = fmaxf(top_[line], score); });
      top_[line] = join_lanes<4>(top_[line], Largest{});
      const float fade = ptx::power_of_two(earlier - base_of(line));
      totals_[line / 2][line % 2 * 2] *= fade;
#pragma unroll
      for (int at = 0; at < 2 * kOutputChunks; ++at) mixed_[line / 2][at / 2][line % 2 * 2 + at % 2] *= fade;
    }
  }

  /// The weights of 16 keys, in the lanes where the first product left their scores, are the second's left operand.
  __device__ __forceinline__ void add_values(const Scores& scores) {
    const int lane = lane_index();
#pragma unroll
    for (int eight = 0; eight < kKeys / 8; eight += 2) {
      unsigned a[kBands][4];
#pragma unroll
      for (int at = 0; at < 4 * kBands; ++at) {
        const int line = at / 4 * 2 + at % 2;
        const float* pair = scores[at / 4][eight + at % 4 / 2] + at % 2 * 2;
        const float weights[2] = {ptx::power_of_two(pair[0] - base_of(line)),
                                  ptx::power_of_two(pair[1] - base_of(line))};
        const __half2_raw halves = __floats2half2_rn(weights[0], weights[1]);
        a[at / 4][at % 4] = halves.x | unsigned{halves.y} << 16;
      }
#pragma unroll
      for (int band = 0; band < kBands; ++band) ptx::multiply_add<Half>(totals_[band], a[band], kOnes, kOnes);
#pragma unroll
      for (int chunk = 0; chunk < kOutputChunks; chunk += 2) {
        unsigned b[4];
        ptx::load_matrices_transposed(b, values().at(8 * eight + lane % 16, first_chunk() + chunk + lane / 16));
#pragma unroll
        for (int band = 0; band < kBands; ++band) {
          ptx::multiply_add<Half>(mixed_[band][chunk], a[band], b[0], b[1]);
          ptx::multiply_add<Half>(mixed_[band][chunk + 1], a[band], b[2], b[3]);
        }
      }
    }
  }

  __device__ __forceinline__ void write() const {
    const int first_col = 8 * first_chunk() + lane_index() % 4 * 2;
#pragma unroll
    for (int line = 0; line < kLines; ++line) {
      const float total = totals_[line / 2][line % 2 * 2];
      if (query_of(line) >= share_.count) continue;
      const Query query = share_.about[query_of(line)];
      if (job_.splits > 1 && first_col == 0) job_.split_weights[job_.split_of(query)] = {top_[line] / kLog2e, total};
      const float factor = job_.output_factor(total);
      float* to = job_.output(query) + first_col;
#pragma unroll
      for (int chunk = 0; chunk < kOutputChunks; ++chunk) {
        const float* sums = mixed_[line / 2][chunk] + line % 2 * 2;
        const Pack<float, 2> pair{{sums[0] * factor, sums[1] * factor}};
        const int room = job_.dim - first_col - 8 * chunk;
        if (job_.quads) {
          if (room > 0) store(to + 8 * chunk, pair);
        } else {
          if (room > 0) to[8 * chunk] = pair.at[0];
          if (room > 1) to[8 * chunk + 1] = pair.at[1];
        }
      }
    }
  }

  const AttentionJob& job_;
  const Share& share_;
  float top_[kLines];
  float totals_[kBands][4] = {};  // The weights times columns of ones; only the even columns are kept right.
  float mixed_[kBands][kOutputChunks][4] = {};
};

template <int Dim, int Queries>
__global__ void __launch_bounds__(kAttentionThreads, Queries == 16 ? 3 : 2)
    tensor_attention_kernel(const __grid_constant__ AttentionJob job) {
  using Block = TensorAttention<Dim, Queries>;
  __shared__ typename Block::Share share;
  ptx::release_later_kernels();
  if (!share.template find<Half>(job)) return;
  Block block(job, share);
  block.prefetch();
  ptx::wait_for_earlier_kernels();
  if (!share.dismissed(job)) block.run();
}

}  // namespace lamina::detail::gpu
