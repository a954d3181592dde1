#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/owned_bytes.hpp>
#include <lamina/core/detail/wide_vectors.hpp>
#include <lamina/core/stored_tensor.hpp>

namespace lamina {
namespace detail {

/// Goes through blocks of a fixed size, which compilers vectorise at -O2.
template <class From, class To, class Convert>
void convert_stored(const StoredTensor& tensor, Index first, std::span<To> out, Convert one) {
  if (first < 0 || (first + out.size()) * sizeof(From) > tensor.bytes().size()) {
    throw InputError("cannot read ", out.size(), " elements from ", first, " out of ", describe(tensor.shape()));
  }
  const std::byte* source = tensor.bytes().data() + first * sizeof(From);
  std::array<From, 32> block{};
  std::size_t done = 0;
  with_wide_vectors([&] {
    for (; done + block.size() <= out.size(); done += block.size()) {
      std::memcpy(block.data(), source + done * sizeof(From), sizeof(block));
      To* to = out.data() + done;
      for (std::size_t at = 0; at < block.size(); ++at) to[at] = one(block[at]);
    }
  });
  HostMemory::copy(block.data(), source + done * sizeof(From), (out.size() - done) * sizeof(From));
  for (std::size_t at = done; at < out.size(); ++at) out[at] = one(block[at - done]);
}

}  // namespace detail

LAMINA_BODY std::string describe(const Shape& shape) {
  std::string text;
  for (const Index size : shape) text += detail::concat(text.empty() ? "" : ", ", size);
  return detail::concat('[', text, ']');
}

LAMINA_BODY Index TensorInfo::size() const {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return 0;
  Index product = 1;
  for (const Index extent : shape) {
    if (extent < 0 || product > (Index{1} << 56) / extent)
      throw InputError("no tensor has the shape ", describe(shape));
    product *= extent;
  }
  return product;
}

LAMINA_BODY StoredTensor::StoredTensor(TensorInfo info, std::span<const std::byte> bytes,
                                       std::shared_ptr<const Storage> storage)
    : info_(std::move(info)), bytes_(bytes), storage_(std::move(storage)) {
  if (info_.bytes() != std::ssize(bytes)) {
    throw InputError(name_of(dtype()), " ", describe(shape()), " takes ", info_.bytes(), " bytes, not ", bytes.size());
  }
}

LAMINA_BODY StoredTensor::StoredTensor(TensorInfo info, FunctionRef<void(std::span<std::byte>)> fill)
    : info_(std::move(info)) {
  auto owned = std::make_shared<detail::OwnedBytes>(info_.bytes());
  fill(owned->bytes.span());
  bytes_ = owned->bytes.span();
  storage_ = std::move(owned);
}

LAMINA_BODY void StoredTensor::read(Index first, std::span<float> out) const {
  if (!detail::is_weight_type(dtype())) throw InputError("expected F32, F16 or BF16 values, found ", name_of(dtype()));
  detail::visit_weight_type(dtype(), [&]<class T>(T) {
    detail::convert_stored<T>(*this, first, out, [](T value) { return detail::to_float(value); });
  });
}

LAMINA_BODY std::vector<float> StoredTensor::floats() const {
  std::vector<float> values(size());
  read(0, values);
  return values;
}

LAMINA_BODY std::vector<std::int64_t> StoredTensor::integers() const {
  std::vector<std::int64_t> values(size());
  const auto widen = [](std::int64_t value) { return value; };
  if (dtype() == DType::i32) {
    detail::convert_stored<std::int32_t>(*this, 0, std::span(values), widen);
  } else if (dtype() == DType::i64) {
    detail::convert_stored<std::int64_t>(*this, 0, std::span(values), widen);
  } else {
    throw InputError("expected I32 or I64 values, found ", name_of(dtype()));
  }
  return values;
}

LAMINA_BODY StoredTensor StoredTensor::reshaped(Shape shape) const {
  return {{dtype(), std::move(shape)}, bytes_, storage_};
}

LAMINA_BODY StoredTensor StoredTensor::slice(Index first, Index count) const {
  if (shape().empty() || first < 0 || count <= 0 || count > shape()[0] - first) {
    throw InputError("cannot take ", count, " slices from ", first, " out of ", describe(shape()));
  }
  TensorInfo part = info_;
  part.shape[0] = count;
  const Index step = info_.bytes() / shape()[0];
  return {std::move(part), bytes_.subspan(first * step, count * step), storage_};
}

LAMINA_BODY StoredTensor StoredTensor::aligned() const {
  return reinterpret_cast<std::uintptr_t>(bytes_.data()) % detail::ceil_div(bits_of(dtype()), 8) == 0 ? *this : copy();
}

LAMINA_BODY StoredTensor StoredTensor::copy() const {
  StoredTensor copied(info_,
                      [&](std::span<std::byte> out) { HostMemory::copy(out.data(), bytes_.data(), out.size()); });
  release();
  return copied;
}

}  // namespace lamina
