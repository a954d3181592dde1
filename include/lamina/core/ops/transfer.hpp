#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include <lamina/core/function_ref.hpp>

namespace lamina {

/// Holds what a backend recorded for op::Replay. Assign a new one to record again.
struct Recording {
  std::shared_ptr<void> content;
};

namespace op {

/// Copies host bytes to backend memory. The source is free again on return.
struct Upload {
  template <class B>
  using Signature = void(void* to, std::span<const std::byte> from);
};

/// Copies backend memory to the host, after all earlier operations.
struct Download {
  template <class B>
  using Signature = void(std::span<std::byte> to, const void* from);
};

/// Waits for all earlier operations.
struct Synchronize {
  template <class B>
  using Signature = void();
};

/// Runs `step`, or what the backend recorded of an earlier run (a CUDA graph). So each run must ask for the same
/// operations with the same shapes, options and outside tensors, move nothing to or from the host, keep none of its
/// tensors, and have no effect on the host.
struct Replay {
  template <class B>
  using Signature = void(Recording& recording, FunctionRef<void()> step);

  void unfused(auto& /*ctx*/, Recording& /*recording*/, FunctionRef<void()> step) const { step(); }
};

}  // namespace op
}  // namespace lamina
