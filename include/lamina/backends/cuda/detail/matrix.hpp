#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <vector>

#include <lamina/backends/cuda/detail/codes.hpp>
#include <lamina/core/stored_tensor.hpp>

namespace lamina::detail::gpu {

/// Weights on the device: dense rows in their own type, or Codes.
class Matrix {
 public:
  static constexpr bool kColumnScales = true;

  Matrix() = default;

  Matrix(const StoredTensor& dense, ThreadPool& /*threads*/)
      : rows_(dense.shape().at(0)), cols_(checked(dense.shape().at(1))), dtype_(dense.dtype()) {
    if (!is_weight_type(dtype_)) throw InputError("a matrix is F32, F16 or BF16, not ", name_of(dtype_));
    const Index row_bytes = depth() * bits_of(dtype_) / 8;
    block_ = std::make_shared<DeviceTensor<std::byte>>(rows_, row_bytes);
    if (block_->empty()) return;
    Staging staging(block_->size());
    const Index slab = ceil_div(Index{32} << 20, row_bytes);
    for (Index first = 0; first < rows_; first += slab) {
      const StoredTensor part = dense.slice(first, std::min(slab, rows_ - first));
      const StoredTensor whole = depth() == cols_ ? part : padded(part);
      staging.send(block_->data() + first * row_bytes, whole.bytes(), cudaStreamLegacy);
      part.release();
    }
    finish(cudaStreamLegacy);
  }

  Matrix(const GroupedWeights& weights, ThreadPool& threads) : rows_(weights.rows), cols_(checked(weights.cols())) {
    const CodePacker packed(weights, threads);
    block_ = std::make_shared<DeviceTensor<std::byte>>(1, std::ssize(packed.bytes()));
    codes_ = packed.at(block_->data());
    Staging(block_->size()).send(block_->data(), packed.bytes(), cudaStreamLegacy);
    finish(cudaStreamLegacy);
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index bytes() const { return block_ ? block_->size() : 0; }

  /// The columns with their padding, which makes every row whole 16-byte loads. Dense padding is zero.
  Index depth() const { return dense() ? round_up(cols_, 8) : Index{codes_.steps} * Codes::kStep; }

  bool dense() const { return codes_.bits == 0; }
  DType dtype() const { return dtype_; }
  const Codes& codes() const { return codes_; }

  template <class T>
  Rows<const T> dense_rows() const {
    return {block_ ? reinterpret_cast<const T*>(block_->data()) + first_row_ * depth() : nullptr, depth()};
  }

  bool can_cut_at(Index row) const { return dense() || row % kWarp == 0; }

  /// Shares the weights. The matrix must be one that can be cut at `first`.
  Matrix slice_rows(Index first, Index count) const {
    Matrix part = *this;
    part.rows_ = count;
    part.first_row_ += first;
    if (!dense()) part.codes_ = codes_.from_tile(first / kWarp);
    return part;
  }

  /// Whether one kernel serves both, and one packed input but for the scales of their columns.
  bool like(const Matrix& other) const {
    return dtype_ == other.dtype_ && codes_.bits == other.codes_.bits && depth() == other.depth() &&
           codes_.half_scales_per_cell() == other.codes_.half_scales_per_cell() &&
           codes_.source_col == other.codes_.source_col &&
           (codes_.column_scales == nullptr) == (other.codes_.column_scales == nullptr);
  }

 private:
  /// Kernels count columns in 32 bits, and padding may multiply them by the size of a block.
  static Index checked(Index cols) {
    constexpr Index most = Index{1} << 25;
    if (cols > most) throw InputError("a matrix on the device has at most ", most, " columns, not ", cols);
    return cols;
  }

  StoredTensor padded(const StoredTensor& part) const {
    const Index size = bits_of(dtype_) / 8;
    const Index count = part.shape()[0];
    return {{dtype_, {count, depth()}}, [&](std::span<std::byte> to) {
              std::ranges::fill(to, std::byte{0});
              for (Index row = 0; row < count; ++row) {
                std::memcpy(&to[row * depth() * size], &part.bytes()[row * cols_ * size], cols_ * size);
              }
            }};
  }

  Index first_row_ = 0;
  Index rows_ = 0;
  Index cols_ = 0;
  DType dtype_ = DType::f32;
  Codes codes_;
  std::shared_ptr<DeviceTensor<std::byte>> block_;
};

}  // namespace lamina::detail::gpu
