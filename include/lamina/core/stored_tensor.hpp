#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/core/dtype.hpp>
#include <lamina/core/error.hpp>
#include <lamina/core/function_ref.hpp>
#include <lamina/core/storage.hpp>
#include <lamina/core/tensor.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

/// The size of each dimension, outermost first.
using Shape = std::vector<Index>;

/// As "[2, 3]".
std::string describe(const Shape& shape);

/// A tensor's dtype and shape, without its values.
struct TensorInfo {
  DType dtype = DType::f32;
  Shape shape;

  /// The number of elements.
  Index size() const;

  Index bytes() const { return size() * bits_of(dtype) / 8; }
  bool operator==(const TensorInfo&) const = default;
};

/// An immutable host tensor of any dtype and rank, as a file holds it. Copies share the bytes, which may be misaligned.
class StoredTensor {
 public:
  StoredTensor() : info_{DType::f32, {0}} {}

  /// A tensor over `bytes`, which `storage` keeps alive if it is not null.
  StoredTensor(TensorInfo info, std::span<const std::byte> bytes, std::shared_ptr<const Storage> storage);

  /// A new tensor, whose aligned bytes `fill` writes.
  StoredTensor(TensorInfo info, FunctionRef<void(std::span<std::byte>)> fill);

  /// A copy of floats or of 32- or 64-bit integers.
  template <class T>
    requires std::same_as<T, float> || std::same_as<T, std::int32_t> || std::same_as<T, std::int64_t>
  StoredTensor(Shape shape, const std::vector<T>& values) {
    const DType dtype = std::same_as<T, float> ? DType::f32 : sizeof(T) == 4 ? DType::i32 : DType::i64;
    *this = StoredTensor({dtype, std::move(shape)}, std::as_bytes(std::span(values)), nullptr).copy();
  }

  const TensorInfo& info() const { return info_; }
  DType dtype() const { return info_.dtype; }
  const Shape& shape() const { return info_.shape; }
  Index size() const { return info_.size(); }
  std::span<const std::byte> bytes() const { return bytes_; }

  /// Widens the elements from `first` on into `out`.
  void read(Index first, std::span<float> out) const;

  /// All the values of an F32, F16 or BF16 tensor.
  std::vector<float> floats() const;

  /// All the values of an I32 or I64 tensor.
  std::vector<std::int64_t> integers() const;

  /// The same bytes in another shape.
  StoredTensor reshaped(Shape shape) const;

  /// Part of the first dimension, without a copy.
  StoredTensor slice(Index first, Index count) const;

  /// This tensor if its address suits its dtype, and else a copy.
  StoredTensor aligned() const;

  /// Lets a mapped tensor's pages leave memory, once its values have been copied elsewhere.
  void release() const {
    if (storage_) storage_->release(bytes_);
  }

 private:
  StoredTensor copy() const;

  TensorInfo info_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const Storage> storage_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/core/stored_tensor.ipp>
#endif
