#pragma once

#include <algorithm>
#include <span>

#include <lamina/backends/cpu/detail/kernels/packed_codes.hpp>
#include <lamina/backends/cpu/detail/kernels/tasks.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

/// Null for dense weights.
inline const PackedCodes* codes_of(const Matrix& matrix) { return static_cast<const PackedCodes*>(matrix.codes()); }

/// Calls `visit` with the rows of dense weights, in their own type.
void visit_dense(const Matrix& matrix, auto visit) {
  visit_weight_type(matrix.dense_type(), [&]<class T>(T) {
    visit(Strided<const T>{reinterpret_cast<const T*>(matrix.dense_bytes()), matrix.cols()});
  });
}

/// Products of one input.
struct Products {
  std::span<const Product<Cpu>> each;
  HostInput x;
  bool accumulate = false;
  bool keep_float32 = false;

  Index outputs() const {
    Index total = 0;
    for (const auto& product : each) total += product.y.cols();
    return total;
  }

  bool all_bf16() const {
    return std::ranges::all_of(each, [](const auto& product) { return product.weights->dense_type() == DType::bf16; });
  }
};

/// A task: some rows and outputs of one product. No sum is split between tasks, so their sizes are free.
struct Share {
  const Product<Cpu>& product;
  bool accumulate;
  Index first_row;
  Index rows;
  Index first_output;
  Index outputs;

  /// Adds the bias to `count` sums and puts them in y. `row` and `output` count from the share's first.
  LAMINA_INLINE void finish(Index row, Index output, Floats sums, Index count) const {
    float* y = product.y.row(first_row + row).data() + first_output + output;
    if (!product.bias.empty()) sums += load(product.bias.data() + first_output + output, count);
    store(y, accumulate ? sums + load(y, count) : sums, count);
  }

  /// Rows are finished in order. Another core may hold their lines of y, so those of a later row are asked for.
  [[gnu::flatten]] void finish_row(Index row, const float* sums) const {
    const float* y = product.y.row(first_row + row).data() + first_output;
    constexpr Index ahead = 4;
    if (row + ahead < rows)
      prefetch<true>(y, ahead * product.y.stride() * Index{sizeof(float)}, outputs * Index{sizeof(float)});
    for_each_vector(outputs, [&](Index at, Index count) { finish(row, at, load(sums + at, count), count); });
  }
};

/// The most rows of a task, whose sums and packed input then stay in the L2 cache.
inline constexpr Index kShareRows = 256;

/// The distant runs of weights that a thread reads at once, when a few rows leave it waiting for memory.
inline constexpr int kStreams = 4;

/// The outputs of a task: a multiple of `unit` and at most `most`, and if there are enough, at least `least`.
struct TaskWidth {
  Index unit;
  Index least;
  Index most;
  Index rows = kShareRows;  ///< The most of a task.
};

/// For a few rows, which wait for memory: long streams of weights, yet a short wait for the last task.
inline TaskWidth streamed_width(const Matrix& matrix, Index unit) {
  const auto outputs_in = [&](Index bytes) {
    return std::max<Index>(1, bytes * matrix.rows() / matrix.bytes() / unit);
  };
  return {unit, unit * outputs_in(128 << 10), unit * outputs_in(1024 << 10)};
}

/// Cuts `rows` rows from `first_row` on into tasks of even size, which may span products, and runs them as one job.
inline void for_each_share(Cpu& cpu, const Products& products, Index first_row, Index rows, TaskWidth width,
                           FunctionRef<void(const Share&, int thread)> body) {
  const Index unit = width.unit;
  Index units = 0;
  for (const auto& product : products.each) units += ceil_div(product.y.cols(), unit);
  const Index threads = cpu.threads().size();
  const Index down = ceil_div(rows, width.rows);
  // Several tasks a thread let the threads even out.
  const Index wanted = std::min(ceil_div(6 * threads, down), ceil_div(units * unit, width.least));
  const Index needed = std::max(wanted, ceil_div(units, width.most / unit));
  const Index across = needed == 1 ? 1 : std::min(units, round_up(needed, threads));
  cpu.threads().run(across * down, [=](Index task, int thread) {
    const Index row = task / across * width.rows;
    Index begin = units * (task % across) / across * unit;
    Index end = units * (task % across + 1) / across * unit;
    for (const auto& product : products.each) {
      const Index first = std::max<Index>(begin, 0);
      const Index outputs = std::min(end, product.y.cols()) - first;
      if (outputs > 0) {
        body({product, products.accumulate, first_row + row, std::min(width.rows, rows - row), first, outputs}, thread);
      }
      begin -= round_up(product.y.cols(), unit);
      end -= round_up(product.y.cols(), unit);
    }
  });
}

/// The rows to pack at a time: about 2 MB of floats, so that a long convolution never has all its windows in memory.
inline Index slab_rows(Index cols) {
  return std::clamp<Index>((Index{1} << 19) / cols / kShareRows, 1, 16) * kShareRows;
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
