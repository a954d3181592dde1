// Queues of deferred work. Nothing runs until the host waits for it, and then only what the wait depends on.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include <cuda_runtime_api.h>

namespace lamina::emulator {

using Work = std::function<void()>;

/// What the counters note of a piece of work when it is submitted.
struct Tally {
  std::vector<const void*> kernels;
  std::size_t uploads = 0;

  /// Adds the uploads and each kernel's launches to the device's counts, and the number of kernels to `total`.
  void count(std::size_t& total) const;
};

struct Capture {
  cudaStreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  std::vector<Work> work;
  Tally tally;
  bool invalidated = false;
};

struct Stream : std::enable_shared_from_this<Stream> {
  static inline unsigned long long made = 0;

  unsigned long long id = ++made;
  bool blocking = true;  ///< ordered with the legacy default stream
  bool destroyed = false;
  std::deque<Work> queue;
  std::size_t finished = 0;
  std::optional<Capture> capture;

  /// Queues the work, or records it during a capture.
  void submit(Work work, const Tally& tally = {});

  /// Refuses, and spoils the capture, if there is one.
  void forbid_capture(cudaError_t status = cudaErrorStreamCaptureUnsupported);
};

/// The work that a stream had been given at some moment.
class Mark {
 public:
  Mark() = default;
  explicit Mark(Stream& stream) : stream_(stream.shared_from_this()), count_(stream.finished + stream.queue.size()) {}

  bool reached() const { return !stream_ || stream_->finished >= count_; }

  /// For a stream that waits: runs the work.
  void reach() const;

  /// For the host: runs the work, and closes device memory again.
  void synchronise() const;

  /// Refuses once with "not ready", having run the work, so that a polling loop ends.
  void query() const;

 private:
  std::shared_ptr<Stream> stream_;
  std::size_t count_ = 0;
};

Stream& stream_of(cudaStream_t handle);
bool is_legacy(cudaStream_t handle);
void finish_all_streams();

/// A wait for the whole device, which spoils every capture, whatever its mode and thread.
void synchronise_device();

/// Guards the calls that allocate or wait, which a capture on any stream forbids unless its mode allows them.
void forbid_unsafe_call();

}  // namespace lamina::emulator
