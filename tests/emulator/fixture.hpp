#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <cuda_runtime.h>
#include <doctest/doctest.h>
#include <emulator/controls.hpp>

namespace lamina::emulator::test {

inline void ok(cudaError_t status) { REQUIRE(status == cudaSuccess); }

template <class T>
class Buffer {
 public:
  explicit Buffer(std::size_t size) : size_(size) { ok(cudaMalloc(&data_, bytes())); }
  explicit Buffer(const std::vector<T>& values) : Buffer(values.size()) {
    ok(cudaMemcpy(data_, values.data(), bytes(), cudaMemcpyHostToDevice));
    ok(cudaStreamSynchronize(nullptr));
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { cudaFree(data_); }

  operator T*() const { return data_; }
  std::size_t bytes() const { return size_ * sizeof(T); }

  /// Copies on the legacy stream, which does not wait for a non-blocking one.
  std::vector<T> read() const {
    std::vector<T> values(size_);
    ok(cudaMemcpy(values.data(), data_, bytes(), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_ = nullptr;
  std::size_t size_;
};

class OwnStream {
 public:
  explicit OwnStream(unsigned flags = cudaStreamNonBlocking) { ok(cudaStreamCreateWithFlags(&stream_, flags)); }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  ~OwnStream() { cudaStreamDestroy(stream_); }

  operator cudaStream_t() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

struct Grid {
  dim3 blocks, threads;
  cudaStream_t stream = nullptr;
  std::size_t shared_bytes = 0;
  bool early = false;
};

template <class Function, class... Arguments>
cudaError_t start(Grid grid, Function* kernel, const Arguments&... arguments) {
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid.blocks, grid.threads, grid.shared_bytes,
                                  grid.stream, &overlap,     grid.early ? 1U : 0U};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

/// Waits for the device, and checks how it broke.
inline void check_fault(cudaError_t status, const char* words) {
  CHECK(cudaDeviceSynchronize() == status);
  CHECK_MESSAGE(last_fault().find(words) != std::string::npos, last_fault());
}

template <class T>
__global__ void add_to_each(T* values, T amount) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

}  // namespace lamina::emulator::test
