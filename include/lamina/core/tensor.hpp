#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include <lamina/core/detail/lifetime.hpp>
#include <lamina/core/error.hpp>
#include <lamina/core/memory.hpp>
#include <lamina/core/pool.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

/// A borrowed [rows, cols] array in memory M, whose rows start `stride` elements apart. An input's rows may overlap
/// (the windows of a convolution) or coincide (stride 0, which broadcasts one row).
template <Memory M, class T>
class LAMINA_BORROWS BasicView {
  static constexpr bool kOnHost = std::same_as<M, HostMemory>;

 public:
  BasicView() = default;
  BasicView(T* data, Index rows, Index cols, Index stride) : data_(data), rows_(rows), cols_(cols), stride_(stride) {}
  BasicView(T* data, Index rows, Index cols) : BasicView(data, rows, cols, cols) {}

  /// Host values as rows of `cols`.
  BasicView(std::span<T> values, Index cols)
    requires kOnHost
      : BasicView(BasicView(values.data(), 1, std::ssize(values)).reshaped(cols)) {}

  template <class Mutable>
    requires std::same_as<const Mutable, T>
  BasicView(const BasicView<M, Mutable>& other) : BasicView(other.data(), other.rows(), other.cols(), other.stride()) {}

  T* data() const { return data_; }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index stride() const { return stride_; }
  Index size() const { return rows_ * cols_; }
  bool empty() const { return size() == 0; }
  bool contiguous() const { return stride_ == cols_ || rows_ <= 1; }

  /// `count` rows from `first` on.
  BasicView slice_rows(Index first, Index count) const {
    check_range("rows", first, count, rows_);
    return {data_ + first * stride_, count, cols_, stride_};
  }

  /// `count` columns from `first` on, with the same stride.
  BasicView slice_cols(Index first, Index count) const {
    check_range("columns", first, count, cols_);
    return {data_ + first, rows_, count, stride_};
  }

  /// The same values, in rows of `cols`.
  BasicView reshaped(Index cols) const {
    if (!contiguous() || cols <= 0 || size() % cols != 0) {
      throw InputError("cannot reshape ", contiguous() ? "" : "strided ", "[", rows_, ", ", cols_, "] to rows of ",
                       cols);
    }
    return {data_, size() / cols, cols};
  }

  /// A single row, repeated without a copy.
  BasicView<M, const T> broadcast(Index rows) const {
    if (rows_ != 1) throw InputError("only one row can be broadcast, not ", rows_);
    return {data_, rows, cols_, 0};
  }

  /// One row of host values. The index is not checked.
  std::span<T> row(Index index) const
    requires kOnHost
  {
    return {data_ + index * stride_, static_cast<std::size_t>(cols_)};
  }

  /// All the values of a contiguous host view.
  std::span<T> span() const
    requires kOnHost
  {
    if (!contiguous()) throw InputError("a strided view is not one span; take it row by row");
    return {data_, static_cast<std::size_t>(size())};
  }

 private:
  static void check_range(const char* what, Index first, Index count, Index size) {
    if (first < 0 || count < 0 || count > size - first) {
      throw InputError("cannot take ", count, " ", what, " from ", first, " out of ", size);
    }
  }

  T* data_ = nullptr;
  Index rows_ = 0;
  Index cols_ = 0;
  Index stride_ = 0;
};

/// A view that owns its values, which start undefined. It moves and does not copy. Like a view, it is a handle:
/// const applies to the shape, and a function that only reads takes a View.
///
/// Keep a result as a tensor: in `View<B> y = layer(ctx, x);` it goes back to the pool at once, and clang warns.
template <Memory M, class T>
  requires std::is_trivially_copyable_v<T>
class LAMINA_OWNS BasicTensor : public BasicView<M, T> {
  using Base = BasicView<M, T>;

 public:
  BasicTensor() = default;

  /// Takes its block from `pool` if there is one, and else straight from the memory.
  BasicTensor(Index rows, Index cols, std::shared_ptr<Pool<M>> pool = nullptr) : pool_(std::move(pool)) {
    constexpr Index most_elements = Index{1} << 44;
    if (rows < 0 || cols < 0 || (cols > 0 && rows > most_elements / cols)) {
      throw InputError("a tensor cannot have the shape [", rows, ", ", cols, "]");
    }
    bytes_ = static_cast<std::size_t>(rows * cols) * sizeof(T);
    if (bytes_ != 0) block_ = pool_ ? pool_->take(bytes_) : M::allocate(bytes_);
    Base::operator=(Base(static_cast<T*>(block_), rows, cols));
  }

  BasicTensor(BasicTensor&& other) noexcept { swap(other); }
  BasicTensor& operator=(BasicTensor other) noexcept {
    swap(other);
    return *this;
  }

  ~BasicTensor() {
    if (block_ == nullptr) return;
    if (pool_) {
      pool_->give_back(block_, bytes_);
    } else {
      M::release(block_, bytes_);
    }
  }

  /// All the values, borrowed.
  Base view() const LAMINA_LIFETIME_BOUND { return *this; }

  /// @name The view's members, with results that last only as long as this tensor
  /// @{
  T* data() const LAMINA_LIFETIME_BOUND { return Base::data(); }
  Base slice_rows(Index first, Index count) const LAMINA_LIFETIME_BOUND { return Base::slice_rows(first, count); }
  Base slice_cols(Index first, Index count) const LAMINA_LIFETIME_BOUND { return Base::slice_cols(first, count); }
  Base reshaped(Index cols) const LAMINA_LIFETIME_BOUND { return Base::reshaped(cols); }
  BasicView<M, const T> broadcast(Index rows) const LAMINA_LIFETIME_BOUND { return Base::broadcast(rows); }
  std::span<T> row(Index index) const LAMINA_LIFETIME_BOUND
    requires std::same_as<M, HostMemory>
  {
    return Base::row(index);
  }
  std::span<T> span() const LAMINA_LIFETIME_BOUND
    requires std::same_as<M, HostMemory>
  {
    return Base::span();
  }
  /// @}

 private:
  void swap(BasicTensor& other) noexcept {
    std::swap(static_cast<Base&>(*this), static_cast<Base&>(other));
    std::swap(block_, other.block_);
    std::swap(bytes_, other.bytes_);
    std::swap(pool_, other.pool_);
  }

  void* block_ = nullptr;
  std::size_t bytes_ = 0;
  std::shared_ptr<Pool<M>> pool_;
};

/// A read-only view that shares the ownership of its values: a bias, the weight of a norm, a table of constants.
template <Memory M>
class BasicParameter : public BasicView<M, const float> {
 public:
  BasicParameter() = default;
  BasicParameter(std::span<const float> values, Index cols) {
    const BasicView<HostMemory, const float> source(values, cols);
    owner_ = std::make_shared<BasicTensor<M, float>>(source.rows(), cols);
    M::copy_from_host(owner_->data(), values.data(), values.size_bytes());
    BasicView<M, const float>::operator=(owner_->view());
  }

 private:
  std::shared_ptr<BasicTensor<M, float>> owner_;
};

/// Borrowed values that a function only reads. Backends with the same memory share this type and those below, so a
/// wrapping backend can pass its arguments on.
template <class B, class T = float>
using View = BasicView<typename B::Memory, const T>;
/// Borrowed values that a function may write.
template <class B, class T = float>
using MutableView = BasicView<typename B::Memory, T>;
/// Owned values in a backend's memory.
template <class B, class T = float>
using Tensor = BasicTensor<typename B::Memory, T>;
/// Shared constants in a backend's memory.
template <class B>
using Parameter = BasicParameter<typename B::Memory>;

/// Borrowed values in host memory; `HostView<const float>` only reads.
template <class T = float>
using HostView = BasicView<HostMemory, T>;
/// Owned values in host memory.
template <class T = float>
using HostTensor = BasicTensor<HostMemory, T>;

}  // namespace lamina
