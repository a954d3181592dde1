// Device queries, the last error and the controls for tests.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "allocations.hpp"
#include "device.hpp"
#include "streams.hpp"
#include "symbols.hpp"

namespace lamina::emulator {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local int current_device = 0;

Settings restart(const Settings& settings) {
  const std::lock_guard hold(device().lock);
  finish_all_streams();
  device().fault = last_error = cudaSuccess;
  device().fault_message.clear();
  device().counters = {};
  device().launches_by_kernel.clear();
  device().last_launches.clear();
  current_device = 0;
  return std::exchange(device().settings, settings);
}

bool is_named(const void* kernel, std::string_view word) {
  return symbols_of(kernel).name.find(word) != std::string::npos;
}

void require_ordinal(int ordinal) {
  require(ordinal >= 0 && ordinal < device().settings.devices, cudaErrorInvalidDevice);
}

}  // namespace

void record_fault(cudaError_t status, const std::string& message) {
  if (device().fault != cudaSuccess) return;
  device().fault = status;
  device().fault_message = message;
  std::fprintf(stderr, "CUDA emulator: %s\n", message.c_str());
}

std::string address_text(const void* address) {
  char text[24];
  std::snprintf(text, sizeof text, "%p", address);
  return text;
}

void require_working_device() {
  require(device().settings.driver, cudaErrorInsufficientDriver);
  require(device().settings.devices > 0, cudaErrorNoDevice);
  require(device().fault == cudaSuccess, device().fault);
}

cudaError_t remember(cudaError_t status) {
  if (status != cudaSuccess && status != cudaErrorNotReady) last_error = status;
  return status;
}

bool reverse_by_default() {
  const char* value = std::getenv("LAMINA_EMULATOR_REVERSE");
  return value != nullptr && *value != '\0' && std::strcmp(value, "0") != 0;
}

int multiprocessors_by_default() {
  const char* value = std::getenv("LAMINA_EMULATOR_MULTIPROCESSORS");
  if (value == nullptr || *value == '\0') return 4;
  char* end = nullptr;
  const long count = std::strtol(value, &end, 10);
  if (*end != '\0' || count < 1 || count > 1024) {
    throw std::invalid_argument(std::string("LAMINA_EMULATOR_MULTIPROCESSORS must be from 1 to 1024, not ") + value);
  }
  return static_cast<int>(count);
}

std::size_t launches_of(std::string_view word) {
  const std::lock_guard hold(device().lock);
  std::size_t total = 0;
  for (const auto& [kernel, count] : device().launches_by_kernel) {
    if (is_named(kernel, word)) total += count;
  }
  return total;
}

std::array<unsigned, 3> last_grid_of(std::string_view word) {
  const std::lock_guard hold(device().lock);
  LastLaunch last{0, {0, 0, 0}};
  for (const auto& [kernel, launch] : device().last_launches) {
    if (launch.number > last.number && is_named(kernel, word)) last = launch;
  }
  return {last.grid.x, last.grid.y, last.grid.z};
}

Counters counters() {
  const std::lock_guard hold(device().lock);
  return device().counters;
}

std::size_t device_bytes_in_use() {
  const std::lock_guard hold(device().lock);
  return allocated_device_bytes();
}

std::string last_fault() {
  const std::lock_guard hold(device().lock);
  return device().fault_message;
}

Session::Session(const Settings& settings) : previous_(restart(settings)) {}
Session::~Session() { restart(previous_); }

}  // namespace lamina::emulator

using namespace lamina::emulator;

cudaError_t cudaPeekAtLastError() {
  runtime_call([] {});
  return last_error;
}

cudaError_t cudaGetLastError() {
  cudaPeekAtLastError();
  return std::exchange(last_error, cudaSuccess);
}

cudaError_t cudaDriverGetVersion(int* version) {
  const std::lock_guard hold(device().lock);
  *version = device().settings.driver ? CUDART_VERSION : 0;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return runtime_call([&] { *count = device().settings.devices; });
}

cudaError_t cudaGetDevice(int* ordinal) {
  return runtime_call([&] { *ordinal = current_device; });
}

cudaError_t cudaSetDevice(int ordinal) {
  return runtime_call([&] {
    require_ordinal(ordinal);
    current_device = ordinal;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  return runtime_call([&] {
    require_ordinal(ordinal);
    *properties = {.name = "CUDA emulator",
                   .totalGlobalMem = device().settings.memory_limit,
                   .sharedMemPerBlock = default_shared_bytes,
                   .regsPerBlock = 65536,
                   .warpSize = 32,
                   .maxThreadsPerBlock = max_block_threads,
                   .maxThreadsDim = {max_block.x, max_block.y, max_block.z},
                   .maxGridSize = {max_grid.x, max_grid.y, max_grid.z},
                   .major = device().settings.architecture / 10,
                   .minor = device().settings.architecture % 10,
                   .multiProcessorCount = device().settings.multiprocessors,
                   .l2CacheSize = 1 << 20,
                   .maxThreadsPerMultiProcessor = 2048,
                   .sharedMemPerBlockOptin = device().settings.shared_bytes_limit};
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  cudaDeviceProp p;
  if (const cudaError_t status = cudaGetDeviceProperties(&p, ordinal)) return status;
  const std::pair<cudaDeviceAttr, int> known[] = {
      {cudaDevAttrComputeCapabilityMajor, p.major},
      {cudaDevAttrComputeCapabilityMinor, p.minor},
      {cudaDevAttrMultiProcessorCount, p.multiProcessorCount},
      {cudaDevAttrWarpSize, p.warpSize},
      {cudaDevAttrMaxThreadsPerBlock, p.maxThreadsPerBlock},
      {cudaDevAttrMaxThreadsPerMultiProcessor, p.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxSharedMemoryPerBlock, static_cast<int>(p.sharedMemPerBlock)},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, static_cast<int>(p.sharedMemPerBlockOptin)},
      {cudaDevAttrL2CacheSize, p.l2CacheSize}};
  for (const auto& [name, answer] : known) {
    if (name != attribute) continue;
    *value = answer;
    return cudaSuccess;
  }
  return remember(cudaErrorNotSupported);
}
