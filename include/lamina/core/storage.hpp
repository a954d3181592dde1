#pragma once

#include <cstddef>
#include <span>

namespace lamina {

/// Keeps the bytes of stored tensors alive.
class Storage {
 public:
  virtual ~Storage() = default;

  /// A hint that `part` will not be needed soon. It stays readable.
  virtual void release(std::span<const std::byte> /*part*/) const {}
};

}  // namespace lamina
