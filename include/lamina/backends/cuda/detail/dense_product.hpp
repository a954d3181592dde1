#pragma once

#include <lamina/backends/cuda/detail/product_job.hpp>

namespace lamina::detail::gpu {

inline constexpr int kDenseThreads = 256;
inline constexpr int kDenseOutputs = 4;

/// The 16-byte loads that a thread has in flight for each output.
template <int Count>
inline constexpr int kDenseDepth = Count == 1 ? 2 : 1;

/// A block multiplies Count rows with four outputs' weights, and its threads share out the columns. Gated, the
/// four are two outputs of each product.
template <class T, int Count, bool Normed>
__global__ void __launch_bounds__(kDenseThreads, Count == 1 ? 3 : 2)
    dense_product_kernel(const __grid_constant__ ProductJob<Rows<const T>, Count> job) {
  constexpr int kDepth = kDenseDepth<Count>;
  constexpr int kPerLoad = 4 * kPerWord<T>;
  constexpr int kQuads = Normed ? 2 : kDepth * kPerLoad / 4;  // Of a row, in flight.
  __shared__ __align__(16) float of_thread[Count * kDenseOutputs][kDenseThreads];
  const bool gated = job.ending.gated;
  const int block_outputs = gated ? kDenseOutputs / 2 : kDenseOutputs;
  const Index outputs = job.parts[blockIdx.y].outputs;
  const Index first_output = Index{job.tile()} * block_outputs;
  if (first_output >= outputs) return;
  const auto weights_of = [&](int out) {
    const bool second = gated && out >= kDenseOutputs / 2;
    return job.parts[second ? 1 : blockIdx.y]
        .weights[min(first_output + (second ? out - kDenseOutputs / 2 : out), outputs - 1)];
  };

  const int stride = thread_count() * kPerLoad;
  unsigned words[kDepth][kDenseOutputs][4];
  const auto fetch = [&](int col) {
#pragma unroll
    for (int out = 0; out < kDenseOutputs; ++out) {
      const T* row = weights_of(out);
#pragma unroll
      for (int at = 0; at < kDepth; ++at) {
        const int wanted = col + at * stride;
        stream_in(words[at][out], reinterpret_cast<const uint4*>(row + (wanted < job.cols ? wanted : 0)));
      }
    }
  };
  int col = thread_index() * kPerLoad;
  fetch(col);
  job.prefetch_vectors();
  if (thread_index() < kDenseOutputs)
    prefetch(weights_of(thread_index()) + kDepth * stride, job.cols - kDepth * stride);
  await_earlier_kernels();

  // Eight lanes will finish each sum.
  const auto start_of = [&](int at) {
    const int out = at % kDenseOutputs;
    return thread_index() % 8 == 0
               ? job.start(out >= block_outputs ? 1 : 0, at / kDenseOutputs, first_output + (out & (block_outputs - 1)))
               : 0.0F;
  };
  const float first_start = thread_index() / 8 < Count * kDenseOutputs ? start_of(thread_index() / 8) : 0.0F;
  InputReader reader(job, Normed);
  float sums[Count][kDenseOutputs] = {};
  for (;;) {
#pragma unroll
    for (int first = 0; first < kDepth * kPerLoad; first += 4 * kQuads) {
      const auto col_of = [&](int quad) {
        return col + (first + 4 * quad) / kPerLoad * stride + (first + 4 * quad) % kPerLoad;
      };
      Quad x[Count][kQuads];
      if constexpr (Normed) {
        reader.read_normed(x[0], col_of);
      } else {
#pragma unroll
        for (int row = 0; row < Count; ++row) reader.read_plain(x[row], row, col_of);
      }
#pragma unroll
      for (int at = 0; at < 4 * kQuads * kDenseOutputs; ++at) {
        const int out = at % kDenseOutputs;
        const int value = at / kDenseOutputs;
        const float weight = widen_at<T>(words[(first + value) / kPerLoad][out], (first + value) % kPerLoad);
#pragma unroll
        for (int row = 0; row < Count; ++row) sums[row][out] += x[row][value / 4].at[value % 4] * weight;
      }
    }
    col += kDepth * stride;
    if (col >= job.cols) break;
    fetch(col);
  }

#pragma unroll
  for (int at = 0; at < Count * kDenseOutputs; ++at) {
    of_thread[at][thread_index()] = sums[at / kDenseOutputs][at % kDenseOutputs];
  }
  const float factor = reader.late_factor();
  __syncthreads();
  for (int at = thread_index() / 8; at < Count * kDenseOutputs; at += thread_count() / 8) {
    float sum = 0.0F;
    for (int from = thread_index() % 8 * 4; from < thread_count(); from += kWarp) {
      const Quad parts = load<4>(&of_thread[at][from]);
      sum += (parts.at[0] + parts.at[1]) + (parts.at[2] + parts.at[3]);
    }
    sum = join_lanes<8>(sum, Sum{}) * factor + (at == thread_index() / 8 ? first_start : start_of(at));
    const float second = from_lane_at(kWarp / 2, sum);
    if (thread_index() % 8 == 0 && at % kDenseOutputs < block_outputs)
      job.write(at / kDenseOutputs, first_output + at % kDenseOutputs, sum, second);
  }
}

template <class T, int Count, bool Normed = false>
void launch_dense_products(Queue& queue, const FewRows& work) {
  const ProductJob<Rows<const T>, Count> job(work, [](const Matrix& matrix) { return matrix.dense_rows<T>(); });
  const Index threads = threads_for(ceil_div(job.cols, 4 * kPerWord<T> * kDenseDepth<Count>), kDenseThreads);
  const Extent grid = job.grid(work.products, work.ending.gated ? kDenseOutputs / 2 : kDenseOutputs);
  queue.launch_early(dense_product_kernel<T, Count, Normed>, grid, {threads}, job);
}

inline void dense_products(Queue& queue, const FewRows& work) {
  visit_weight_type(work.products[0].weights->dtype(), [&]<class T>(T) {
    if (!work.norm.weight.empty()) return launch_dense_products<T, 1, true>(queue, work);
    (work.x.rows() == 1 ? launch_dense_products<T, 1> : launch_dense_products<T, 4>)(queue, work);
  });
}

}  // namespace lamina::detail::gpu
