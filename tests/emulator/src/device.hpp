// The state of the emulated device, and the frame around every call into it.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include <cuda_runtime_api.h>
#include <emulator/controls.hpp>

namespace lamina::emulator {

/// A NaN in every floating-point format, and -1 as an index.
inline constexpr unsigned char poison = 0xff;

struct Extent {
  int x, y, z;
};
inline constexpr Extent max_block{1024, 1024, 64}, max_grid{0x7fffffff, 65535, 65535};
inline constexpr int max_block_threads = 1024;
inline constexpr std::size_t default_shared_bytes = 48 << 10;  ///< for a kernel that has not opted in to more

struct LastLaunch {
  std::size_t number;
  dim3 grid;
};

struct Device {
  std::mutex lock;
  Settings settings;
  Counters counters;
  std::map<const void*, std::size_t> launches_by_kernel;
  std::map<const void*, LastLaunch> last_launches;  ///< by kernel
  std::size_t launches_asked = 0;
  std::map<const void*, std::size_t> opted_shared_bytes;  ///< by kernel
  cudaError_t fault = cudaSuccess;                        ///< sticks, as it does in a real context
  std::string fault_message;
};

/// State that is never destroyed, because static objects free device memory at exit.
template <class T>
T& immortal() {
  static T* const object = new T;
  return *object;
}

inline Device& device() { return immortal<Device>(); }

/// Ends the current call with a status.
struct Refusal {
  cudaError_t status;
};

inline void require(bool condition, cudaError_t status = cudaErrorInvalidValue) {
  if (!condition) throw Refusal{status};
}

/// Breaks the device, unless it is broken already.
void record_fault(cudaError_t status, const std::string& message);

std::string address_text(const void* address);

/// Refuses if there is no driver or no device, or after a fault.
void require_working_device();

/// Keeps a failure for cudaGetLastError.
cudaError_t remember(cudaError_t status);

/// Runs one call under the lock, and turns a refusal or a fault into its status.
template <class Body>
cudaError_t guarded(const Body& body) {
  const std::lock_guard hold(device().lock);
  try {
    require_working_device();
    body();
    return device().fault;
  } catch (const Refusal& refusal) {
    return refusal.status;
  }
}

template <class Body>
cudaError_t runtime_call(const Body& body) {
  return remember(guarded(body));
}

}  // namespace lamina::emulator
