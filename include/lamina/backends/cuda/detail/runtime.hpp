#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <lamina/core/error.hpp>
#include <lamina/core/tensor.hpp>

namespace lamina::detail::gpu {

/// `action` completes "cannot ...".
void check(cudaError_t status, const auto&... action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the caller's own CUDA code would find it later.
  const bool no_driver = status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary;
  const char* cause = no_driver                             ? "no CUDA driver, or one older than this program's toolkit"
                      : status == cudaErrorNoDevice         ? "no CUDA device"
                      : status == cudaErrorMemoryAllocation ? "out of memory for CUDA"
                                                            : cudaGetErrorString(status);
  throw ResourceError(cause, ": cannot ", action..., " (", cudaGetErrorName(status), ")");
}

inline void check(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const char* cause = status == CUBLAS_STATUS_ALLOC_FAILED ? "out of memory for cuBLAS" : cublasGetStatusString(status);
  throw ResourceError(cause, ": cannot ", action, " (", cublasGetStatusName(status), ")");
}

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const noexcept { Destroy(handle); }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

inline Stream make_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags), "create a stream");
  return Stream(stream);
}

inline Event make_event(unsigned flags = cudaEventDisableTiming) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "create an event");
  return Event(event);
}

inline void finish(cudaStream_t stream) { check(cudaStreamSynchronize(stream), "finish the device's work"); }

/// Plain allocations on the current device. The copies use the legacy stream, which waits for every Queue;
/// cudaDeviceSynchronize would spoil a graph that another thread is recording.
class DeviceMemory {
 public:
  static void* allocate(std::size_t bytes) {
    void* block = nullptr;
    check(cudaMalloc(&block, bytes), "allocate ", bytes, " bytes on the device");
    return block;
  }

  /// Waits for the work that may still use the block, which cudaFree does not promise to do.
  static void release(void* block, std::size_t /*bytes*/) noexcept {
    cudaEvent_t idle = nullptr;
    if (cudaEventCreateWithFlags(&idle, cudaEventDisableTiming) == cudaSuccess) {
      const Event owner(idle);
      cudaEventRecord(idle, cudaStreamLegacy);
      cudaEventSynchronize(idle);
    }
    cudaFree(block);
  }

  static void copy(void* to, const void* from, std::size_t bytes) { move(to, from, bytes, cudaMemcpyDeviceToDevice); }
  static void copy_from_host(void* to, const void* from, std::size_t bytes) {
    move(to, from, bytes, cudaMemcpyHostToDevice);
  }

  /// `count` runs of `bytes` in one call, where a call for each would cost more than the copy.
  static void copy_runs(void* to, std::size_t to_stride, const void* from, std::size_t from_stride, std::size_t bytes,
                        std::size_t count) {
    check(cudaMemcpy2DAsync(to, to_stride, from, from_stride, bytes, count, cudaMemcpyDeviceToDevice, cudaStreamLegacy),
          "copy ", bytes * count, " bytes");
    finish(cudaStreamLegacy);
  }

 private:
  static void move(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
    if (bytes == 0) return;
    check(cudaMemcpyAsync(to, from, bytes, kind, cudaStreamLegacy), "copy ", bytes, " bytes");
    finish(cudaStreamLegacy);
  }
};

template <class T = float>
using DeviceTensor = BasicTensor<DeviceMemory, T>;
template <class T = float>
using DeviceView = BasicView<DeviceMemory, T>;
using Input = DeviceView<const float>;

/// Pinned memory in parts, so that the host fills one while the device reads another.
class Staging {
 public:
  static constexpr Index kMostBytes = Index{2} << 20;

  explicit Staging(Index bytes = kMostBytes)
      : part_bytes_(round_up(std::clamp<Index>(bytes, 1, kMostBytes), 4096) / kParts) {
    void* pinned = nullptr;
    check(cudaMallocHost(&pinned, kParts * part_bytes_), "pin ", kParts * part_bytes_, " bytes of host memory");
    pinned_.reset(static_cast<std::byte*>(pinned));
    for (Event& event : sent_) event = make_event();
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    for (const Event& event : sent_) cudaEventSynchronize(event.get());
  }

  /// `from` is free again on return, though the copy may be in flight.
  void send(void* to, std::span<const std::byte> from, cudaStream_t stream) {
    for (std::size_t done = 0; done < from.size(); done += part_bytes_, next_ = (next_ + 1) % kParts) {
      const std::size_t bytes = std::min(part_bytes_, from.size() - done);
      std::byte* part = pinned_.get() + next_ * part_bytes_;
      check(cudaEventSynchronize(sent_[next_].get()), "finish an upload");
      std::memcpy(part, from.data() + done, bytes);
      check(cudaMemcpyAsync(static_cast<std::byte*>(to) + done, part, bytes, cudaMemcpyHostToDevice, stream), "upload");
      check(cudaEventRecord(sent_[next_].get(), stream), "record an event");
    }
  }

 private:
  static constexpr std::size_t kParts = 4;

  std::size_t part_bytes_;
  std::size_t next_ = 0;
  Owned<std::byte*, cudaFreeHost> pinned_;
  std::array<Event, kParts> sent_;
};

}  // namespace lamina::detail::gpu
