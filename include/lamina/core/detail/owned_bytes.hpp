#pragma once

#include <cstddef>

#include <lamina/core/storage.hpp>
#include <lamina/core/tensor.hpp>

namespace lamina::detail {

/// The storage of tensors that no file holds. The bytes start undefined.
struct OwnedBytes : Storage {
  explicit OwnedBytes(Index size) : bytes(1, size) {}

  HostTensor<std::byte> bytes;
};

}  // namespace lamina::detail
