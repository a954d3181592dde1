#pragma once

#include <algorithm>
#include <memory>
#include <string_view>

#include <lamina/backends/cpu/packed_codes.hpp>
#include <lamina/backends/cpu/simd.hpp>
#include <lamina/backends/host.hpp>
#include <lamina/core/backend.hpp>

namespace lamina {
namespace detail::cpu {

/// Dense weights stay where they are, usually in a mapped file; integers are repacked.
class Matrix {
 public:
  Matrix() = default;
  Matrix(const StoredTensor& dense, ThreadPool& /*threads*/)
      : rows_(dense.shape().at(0)), cols_(dense.shape().at(1)), dense_(dense.aligned()) {
    if (!is_weight_type(dense.dtype())) throw InputError("a matrix is F32, F16 or BF16, not ", name_of(dense.dtype()));
  }
  Matrix(const GroupedWeights& weights, ThreadPool& threads)
      : rows_(weights.rows), cols_(weights.cols()), codes_(std::make_shared<PackedCodes>(weights, threads)) {}

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index bytes() const { return codes_ ? codes_->bytes() : std::ssize(dense_.bytes()); }

  /// Null for dense weights.
  const PackedCodes* codes() const { return codes_.get(); }

  DType dense_type() const { return dense_.dtype(); }

  /// Calls `visit` with the rows of dense weights, in their own type.
  void visit_dense(auto visit) const {
    visit_weight_type(dense_.dtype(), [&]<class T>(T) {
      visit(Strided<const T>{reinterpret_cast<const T*>(dense_.bytes().data()), cols_});
    });
  }

 private:
  Index rows_ = 0;
  Index cols_ = 0;
  StoredTensor dense_;
  std::shared_ptr<const PackedCodes> codes_;
};

}  // namespace detail::cpu

/// The default backend: vector kernels on a pool of threads. The number of threads changes no bit of any result.
class Cpu : public detail::HostBackend {
 public:
  using Matrix = detail::cpu::Matrix;

  /// What the kernels were compiled for.
  static constexpr std::string_view kInstructionSet = detail::cpu::kInstructionSet;

  explicit Cpu(const ContextOptions& options) : threads_(options.threads), precision_(options.precision) {}

  ThreadPool& threads() { return threads_; }
  Precision precision() const { return precision_; }

 private:
  ThreadPool threads_;
  Precision precision_;
};

namespace detail::cpu {

template <class T = float>
HostTensor<T> scratch(Cpu& cpu, Index rows, Index cols) {
  return {rows, cols, cpu.pool()};
}

/// Calls `body(row)` for each row, in tasks of about `grain` elements: fewer are not worth waking a thread for.
void for_each_row(Cpu& cpu, Index rows, Index cols, auto body, Index grain = 16384) {
  const Index rows_a_task = ceil_div(grain, std::max<Index>(cols, 1));
  cpu.threads().run(ceil_div(rows, rows_a_task), [&](Index task, int /*thread*/) {
    for (Index row = task * rows_a_task; row < std::min(rows, (task + 1) * rows_a_task); ++row) body(row);
  });
}

}  // namespace detail::cpu
}  // namespace lamina
