#pragma once

#include <lamina/backends/cuda/product_job.hpp>

namespace lamina::detail::gpu {

inline constexpr int kDenseThreads = 256;
inline constexpr int kDenseOutputs = 4;

/// The 16-byte loads that a thread has in flight for each output.
template <int Count>
inline constexpr int kDenseDepth = Count == 1 ? 2 : 1;

/// A block multiplies Count rows with four outputs' weights, and its threads share out the columns.
template <class T, int Count>
__global__ void __launch_bounds__(kDenseThreads, Count == 1 ? 3 : 2)
    dense_product_kernel(const __grid_constant__ ProductJob<Rows<const T>, Count> job) {
  constexpr int kDepth = kDenseDepth<Count>;
  constexpr int kPerLoad = 4 * kPerWord<T>;
  __shared__ __align__(16) float of_thread[Count * kDenseOutputs][kDenseThreads];
  const auto& part = job.parts[blockIdx.y];
  const Index first_output = Index{job.tile()} * kDenseOutputs;
  if (first_output >= part.outputs) return;

  const int stride = thread_count() * kPerLoad;
  unsigned words[kDepth][kDenseOutputs][4];
  const auto fetch = [&](int col) {
#pragma unroll
    for (int out = 0; out < kDenseOutputs; ++out) {
      const T* row = part.weights[min(first_output + out, part.outputs - 1)];
#pragma unroll
      for (int at = 0; at < kDepth; ++at) {
        const int wanted = col + at * stride;
        stream_in(words[at][out], reinterpret_cast<const uint4*>(row + (wanted < job.cols ? wanted : 0)));
      }
    }
  };
  int col = thread_index() * kPerLoad;
  fetch(col);
  await_earlier_kernels();

  float sums[Count][kDenseOutputs] = {};
  for (;;) {
#pragma unroll
    for (int quad = 0; quad < kDepth * kPerLoad / 4; ++quad) {
      const int depth = quad * 4 / kPerLoad;
      const int offset = quad * 4 % kPerLoad;
#pragma unroll
      for (int row = 0; row < Count; ++row) {
        const Quad x = job.input(row, col + depth * stride + offset);
#pragma unroll
        for (int at = 0; at < 4 * kDenseOutputs; ++at) {
          sums[row][at / 4] += x.at[at % 4] * widen_at<T>(words[depth][at / 4], offset + at % 4);
        }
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
  __syncthreads();
  // Eight lanes finish each sum.
  for (int at = thread_index() / 8; at < Count * kDenseOutputs; at += thread_count() / 8) {
    float sum = 0.0F;
    for (int from = thread_index() % 8 * 4; from < thread_count(); from += kWarp) {
      const Quad parts = load<4>(&of_thread[at][from]);
      sum += (parts.at[0] + parts.at[1]) + (parts.at[2] + parts.at[3]);
    }
    sum = join_lanes<8>(sum, Sum{});
    if (thread_index() % 8 == 0) job.write(part, at / kDenseOutputs, first_output + at % kDenseOutputs, sum);
  }
}

template <class T, int Count>
void launch_dense_products(Queue& queue, Products products, Input x, bool accumulate) {
  const ProductJob<Rows<const T>, Count> job(products, x, accumulate,
                                             [](const Matrix& matrix) { return matrix.dense_rows<T>(); });
  const Index threads = threads_for(ceil_div(x.cols(), 4 * kPerWord<T> * kDenseDepth<Count>), kDenseThreads);
  queue.launch_early(dense_product_kernel<T, Count>, job.grid(products, kDenseOutputs), {threads}, job);
}

inline void dense_products(Queue& queue, Products products, Input x, bool accumulate) {
  visit_weight_type(products[0].weights->dtype(), [&]<class T>(T) {
    if (x.rows() == 1) return launch_dense_products<T, 1>(queue, products, x, accumulate);
    launch_dense_products<T, 4>(queue, products, x, accumulate);
  });
}

}  // namespace lamina::detail::gpu
