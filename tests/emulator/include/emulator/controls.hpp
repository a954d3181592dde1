// What tests can set and observe.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace lamina::emulator {

/// Whether LAMINA_EMULATOR_REVERSE is set to something other than 0.
bool reverse_by_default();

/// LAMINA_EMULATOR_MULTIPROCESSORS, or else 4, so that grids sized by their number stay small.
int multiprocessors_by_default();

/// The real cuBLASLt may have no algorithm for a product, or offer one and then decline to run it.
enum class Cooperation { full, no_algorithms, declines };

struct Settings {
  bool driver = true;
  int devices = 1;
  std::size_t memory_limit = std::size_t{16} << 30;
  /// The order of threads and of blocks, as it stands when a kernel is submitted.
  bool reverse = reverse_by_default();
  /// If false, kernels, cuBLAS and copies are only counted: device memory is never touched, and downloads give zeros.
  bool run_kernels = true;
  int multiprocessors = multiprocessors_by_default();
  /// The shared memory that a kernel can opt in to, for each block.
  std::size_t shared_bytes_limit = 227 << 10;
  Cooperation cublas_lt = Cooperation::full;
  int architecture = 90;  ///< what the device and every kernel report
};

struct Counters {
  std::size_t launches = 0;  ///< kernels submitted directly: neither captured nor replayed
  std::size_t graph_launches = 0;
  std::size_t gemms = 0;             ///< cuBLAS products that have run
  std::size_t allocations = 0;       ///< of device and of pinned memory
  std::size_t bytes_to_host = 0;     ///< by copies that have run
  std::size_t bytes_to_device = 0;   ///< by copies that have run
  std::size_t synchronisations = 0;  ///< calls that make the host wait; not those for an event that is past
  std::size_t uploads = 0;           ///< copies from host to device, submitted directly or by graph launches
  std::size_t graph_kernels = 0;     ///< kernels submitted by graph launches
  std::size_t heuristics = 0;        ///< requests for a cuBLASLt algorithm
};

/// Totals since the last `Session` began.
Counters counters();

/// How often kernels with `word` in their name or signature were submitted since then, directly or by graph launches.
std::size_t launches_of(std::string_view word);

/// The grid of the last such kernel to be launched or captured; zeros if there was none.
std::array<unsigned, 3> last_grid_of(std::string_view word);

std::size_t device_bytes_in_use();

/// What broke the device and where, or nothing. It is also printed, as a CUDA status cannot carry it.
std::string last_fault();

/// Applies settings for a scope. Both ends finish pending work, clear errors and zero the counters.
class Session {
 public:
  explicit Session(const Settings& settings = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

 private:
  Settings previous_;
};

}  // namespace lamina::emulator
