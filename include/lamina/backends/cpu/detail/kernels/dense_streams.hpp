#pragma once

#include <algorithm>

#include <lamina/backends/cpu/detail/kernels/product_tasks.hpp>

// Dense weights times a few rows: bound by memory, so four distant runs of weights are read at once.
namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

/// sums[row][stream * distance] = x[row] . weights[stream]
template <int Rows, class T>
void dot_streams(const T* const (&weights)[kStreams], Strided<const float> x, Index cols, Strided<float> sums,
                 Index distance) {
  Floats partial[Rows][kStreams];
  LAMINA_UNROLL
  for (auto& row : partial) {
    LAMINA_UNROLL
    for (Floats& sum : row) sum = Floats(0.0F);
  }
  const auto add = [&](Index at, Index count) __attribute__((always_inline)) {
    LAMINA_UNROLL
    for (int stream = 0; stream < kStreams; ++stream) {
      const Floats w = load(weights[stream] + at, count);
      LAMINA_UNROLL
      for (int row = 0; row < Rows; ++row) {
        partial[row][stream] = fma(w, load(x[row] + at, count), partial[row][stream]);
      }
    }
  };
  constexpr Index line = kCacheLine / sizeof(T);
  Index at = 0;
  for (; at + line <= cols; at += line) {
    LAMINA_UNROLL
    for (const T* stream : weights) prefetch(stream + at, kReadAhead);
    LAMINA_UNROLL_STEPS
    for (Index part = 0; part < line; part += kLanes) add(at + part, kLanes);
  }
  for (; at < cols; at += kLanes) add(at, cols - at);
  LAMINA_UNROLL
  for (int row = 0; row < Rows; ++row) {
    LAMINA_UNROLL
    for (int stream = 0; stream < kStreams; ++stream) {
      sums[row][stream * distance] = sum_of(partial[row][stream]);
    }
  }
}

template <class T>
void stream_share(const Share& share, Strided<const T> weights, HostInput x, Strided<float> sums) {
  const Index distance = ceil_div(share.outputs, kStreams);
  for (Index output = 0; output < distance; ++output) {
    const T* streams[kStreams];
    for (int stream = 0; stream < kStreams; ++stream) {
      streams[stream] = weights[share.first_output + std::min(output + stream * distance, share.outputs - 1)];
    }
    for (Index row = 0; row < x.rows(); row += 3) {
      const Index left = x.rows() - row;
      const auto dot = left == 1 ? dot_streams<1, T> : left == 2 ? dot_streams<2, T> : dot_streams<3, T>;
      dot(streams, {x.row(row).data(), x.stride()}, x.cols(), {sums[row] + output, sums.stride}, distance);
    }
  }
  for (Index row = 0; row < x.rows(); ++row) share.finish_row(row, sums[row]);
}

inline void multiply_dense_few(Cpu& cpu, const Products& products) {
  const HostInput x = products.x;
  TaskWidth width = streamed_width(*products.each[0].weights, 16);
  width.least = std::max(width.unit, width.least / x.rows());
  const Index outputs = std::min(width.most, round_up(products.outputs(), width.unit));
  const HostTensor<> sums = scratch(cpu, cpu.threads().size(), x.rows() * outputs);
  for_each_share(cpu, products, 0, x.rows(), width, [&](const Share& share, int thread) {
    visit_dense(*share.product.weights,
                [&](auto weights) { stream_share(share, weights, x, {sums.row(thread).data(), outputs}); });
  });
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
