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

using Shape = std::vector<Index>;

/// As "[2, 3]".
inline std::string describe(const Shape& shape) {
  std::string text;
  for (const Index size : shape) text += detail::concat(text.empty() ? "" : ", ", size);
  return detail::concat('[', text, ']');
}

struct TensorInfo {
  DType dtype = DType::f32;
  Shape shape;

  /// The number of elements.
  Index size() const {
    if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return 0;
    Index product = 1;
    for (const Index extent : shape) {
      if (extent < 0 || product > (Index{1} << 56) / extent)
        throw InputError("no tensor has the shape ", describe(shape));
      product *= extent;
    }
    return product;
  }

  Index bytes() const { return size() * bits_of(dtype) / 8; }
  bool operator==(const TensorInfo&) const = default;
};

/// An immutable host tensor of any dtype and rank, as a file holds it. Copies share the bytes, which may be misaligned.
class StoredTensor {
 public:
  StoredTensor() : info_{DType::f32, {0}} {}

  StoredTensor(TensorInfo info, std::span<const std::byte> bytes, std::shared_ptr<const Storage> storage)
      : info_(std::move(info)), bytes_(bytes), storage_(std::move(storage)) {
    if (info_.bytes() != std::ssize(bytes)) {
      throw InputError(name_of(dtype()), " ", describe(shape()), " takes ", info_.bytes(), " bytes, not ",
                       bytes.size());
    }
  }

  /// A new tensor, whose aligned bytes `fill` writes.
  StoredTensor(TensorInfo info, FunctionRef<void(std::span<std::byte>)> fill) : info_(std::move(info)) {
    auto owned = std::make_shared<Owned>();
    owned->bytes = HostTensor<std::byte>(1, info_.bytes());
    fill(owned->bytes.span());
    bytes_ = owned->bytes.span();
    storage_ = std::move(owned);
  }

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
  void read(Index first, std::span<float> out) const {
    if (!detail::is_weight_type(dtype()))
      throw InputError("expected F32, F16 or BF16 values, found ", name_of(dtype()));
    detail::visit_weight_type(
        dtype(), [&]<class T>(T) { convert<T>(first, out, [](T value) { return detail::to_float(value); }); });
  }

  std::vector<float> floats() const {
    std::vector<float> values(size());
    read(0, values);
    return values;
  }

  std::vector<std::int64_t> integers() const {
    std::vector<std::int64_t> values(size());
    const auto widen = [](std::int64_t value) { return value; };
    if (dtype() == DType::i32) {
      convert<std::int32_t>(0, std::span(values), widen);
    } else if (dtype() == DType::i64) {
      convert<std::int64_t>(0, std::span(values), widen);
    } else {
      throw InputError("expected I32 or I64 values, found ", name_of(dtype()));
    }
    return values;
  }

  StoredTensor reshaped(Shape shape) const { return {{dtype(), std::move(shape)}, bytes_, storage_}; }

  /// Part of the first dimension, without a copy.
  StoredTensor slice(Index first, Index count) const {
    if (shape().empty() || first < 0 || count <= 0 || count > shape()[0] - first) {
      throw InputError("cannot take ", count, " slices from ", first, " out of ", describe(shape()));
    }
    TensorInfo part = info_;
    part.shape[0] = count;
    const Index step = info_.bytes() / shape()[0];
    return {std::move(part), bytes_.subspan(first * step, count * step), storage_};
  }

  /// This tensor if its address suits its dtype, and else a copy.
  StoredTensor aligned() const {
    return reinterpret_cast<std::uintptr_t>(bytes_.data()) % detail::ceil_div(bits_of(dtype()), 8) == 0 ? *this
                                                                                                        : copy();
  }

  /// Lets a mapped tensor's pages leave memory, once its values have been copied elsewhere.
  void release() const {
    if (storage_) storage_->release(bytes_);
  }

 private:
  struct Owned : Storage {
    HostTensor<std::byte> bytes;
  };

  StoredTensor copy() const {
    StoredTensor copied(info_,
                        [&](std::span<std::byte> out) { HostMemory::copy(out.data(), bytes_.data(), out.size()); });
    release();
    return copied;
  }

  /// Goes through blocks of a fixed size, which compilers vectorise at -O2.
  template <class From, class To, class Convert>
  void convert(Index first, std::span<To> out, Convert one) const {
    if (first < 0 || (first + out.size()) * sizeof(From) > bytes_.size()) {
      throw InputError("cannot read ", out.size(), " elements from ", first, " out of ", describe(shape()));
    }
    const std::byte* source = bytes_.data() + first * sizeof(From);
    std::array<From, 32> block{};
    std::size_t done = 0;
    for (; done + block.size() <= out.size(); done += block.size()) {
      std::memcpy(block.data(), source + done * sizeof(From), sizeof(block));
      To* to = out.data() + done;
      for (std::size_t at = 0; at < block.size(); ++at) to[at] = one(block[at]);
    }
    HostMemory::copy(block.data(), source + done * sizeof(From), (out.size() - done) * sizeof(From));
    for (std::size_t at = done; at < out.size(); ++at) out[at] = one(block[at - done]);
  }

  TensorInfo info_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const Storage> storage_;
};

}  // namespace lamina
