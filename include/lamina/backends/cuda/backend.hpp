#pragma once

#include <optional>

#include <lamina/backends/cuda/detail/expert_maps.hpp>
#include <lamina/backends/cuda/detail/matrix.hpp>
#include <lamina/backends/cuda/detail/queue.hpp>
#include <lamina/core/detail/expert_ops.hpp>

namespace lamina {

/// Runs on the calling thread's current CUDA device. Operations return once they are in the stream.
class Cuda : public detail::gpu::Queue {
 public:
  using Memory = detail::gpu::DeviceMemory;
  using Matrix = detail::gpu::Matrix;
  static constexpr bool kAttentionVariants = true;

  explicit Cuda(const ContextOptions& options) : Queue(options.precision, std::nullopt) {}

  /// Works in the caller's stream, which must outlive the context.
  Cuda(const ContextOptions& options, cudaStream_t callers) : Queue(options.precision, callers) {}

  /// The time that the device takes over what `work` submits, by its own clock.
  double seconds(auto work) {
    using namespace detail::gpu;
    const Event start = make_event(cudaEventDefault);
    const Event end = make_event(cudaEventDefault);
    check(cudaEventRecord(start.get(), stream()), "record an event");
    work();
    check(cudaEventRecord(end.get(), stream()), "record an event");
    check(cudaEventSynchronize(end.get()), "finish the timed work");
    float milliseconds = 0.0F;
    check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "read the device's clock");
    return milliseconds / 1e3;
  }
};

template <>
struct detail::ExpertMapsOf<Cuda> {
  using Type = gpu::ExpertMaps;
};

template <>
inline constexpr bool detail::kHighFixedCost<Cuda> = true;

template <>
inline constexpr CacheOrder kCacheOrder<Cuda> = CacheOrder::by_head;

}  // namespace lamina
