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

  Index outputs() const {
    Index total = 0;
    for (const auto& product : each) total += product.y.cols();
    return total;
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

  [[gnu::flatten]] void finish_row(Index row, const float* sums) const {
    for_each_vector(outputs, [&](Index at, Index count) { finish(row, at, load(sums + at, count), count); });
  }
};

/// The most rows of a task, whose sums and packed input then stay in the L2 cache.
inline constexpr Index kShareRows = 256;

/// A multiple of `unit`, at most `most`, that gives each thread several tasks to even out with.
inline Index share_outputs(Cpu& cpu, Index outputs, Index unit, Index most) {
  return std::clamp(outputs / (cpu.threads().size() * 6) / unit * unit, unit, std::max(unit, most / unit * unit));
}

/// Cuts `rows` rows from `first_row` on, of all products, into shares, and runs them as one job.
inline void for_each_share(Cpu& cpu, const Products& products, Index first_row, Index rows, Index outputs,
                           FunctionRef<void(const Share&, int thread)> body) {
  Index across = 0;
  for (const auto& product : products.each) across += ceil_div(product.y.cols(), outputs);
  cpu.threads().run(across * ceil_div(rows, kShareRows), [&](Index task, int thread) {
    const Index row = task / across * kShareRows;
    Index index = task % across;
    const Product<Cpu>* product = products.each.data();
    while (index >= ceil_div(product->y.cols(), outputs)) index -= ceil_div((product++)->y.cols(), outputs);
    body({*product, products.accumulate, first_row + row, std::min(kShareRows, rows - row), index * outputs,
          std::min(outputs, product->y.cols() - index * outputs)},
         thread);
  });
}

/// The rows to pack at a time: about 2 MB of floats, so that a long convolution never has all its windows in memory.
inline Index slab_rows(Index cols) {
  return std::clamp<Index>((Index{1} << 19) / cols / kShareRows, 1, 16) * kShareRows;
}

/// The weights that one task of a few rows reads, in bytes: long streams, yet a short wait for the last task.
inline constexpr Index kStreamBytes = Index{1} << 20;

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
