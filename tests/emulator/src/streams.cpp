#include <utility>

#include "allocations.hpp"
#include "device.hpp"
#include "streams.hpp"
#include "traps.hpp"

namespace lamina::emulator {
namespace {

struct Streams {
  std::vector<std::shared_ptr<Stream>> all{std::make_shared<Stream>()};  ///< the legacy stream comes first
};

std::vector<std::shared_ptr<Stream>>& streams() { return immortal<Streams>().all; }
Stream& legacy_stream() { return *streams().front(); }
Stream& new_stream() { return *streams().emplace_back(std::make_shared<Stream>()); }

thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

/// Makes the stream wait for those that it is implicitly ordered with.
void add_implicit_waits(Stream& stream) {
  if (!stream.blocking) return;
  for (const auto& other : streams()) {
    if (!other->blocking || (&stream == &legacy_stream()) == (other.get() == &legacy_stream())) continue;
    other->forbid_capture(cudaErrorStreamCaptureImplicit);
    if (!other->queue.empty()) stream.queue.emplace_back([mark = Mark(*other)] { mark.reach(); });
  }
}

Mark end_for_host(cudaStream_t handle) {
  Stream& stream = stream_of(handle);
  stream.forbid_capture();
  add_implicit_waits(stream);
  forbid_unsafe_call();
  return Mark(stream);
}

}  // namespace

void Tally::count(std::size_t& total) const {
  total += kernels.size();
  for (const void* kernel : kernels) ++device().launches_by_kernel[kernel];
  device().counters.uploads += uploads;
}

void Stream::submit(Work work, const Tally& tally) {
  if (capture) {
    require(!capture->invalidated, cudaErrorStreamCaptureInvalidated);
    capture->work.push_back(std::move(work));
    for (const void* kernel : tally.kernels) capture->tally.kernels.push_back(kernel);
    capture->tally.uploads += tally.uploads;
    return;
  }
  add_implicit_waits(*this);
  queue.push_back(std::move(work));
  tally.count(device().counters.launches);
}

void Stream::forbid_capture(cudaError_t status) {
  if (!capture) return;
  capture->invalidated = true;
  throw Refusal{status};
}

void Mark::reach() const {
  while (!reached()) {
    if (device().fault == cudaSuccess) stream_->queue.front()();
    stream_->queue.pop_front();
    ++stream_->finished;
  }
}

void Mark::synchronise() const {
  if (reached()) return;
  install_traps();
  reach();
  close_allocations();
  settle_kernels();
}

void Mark::query() const {
  if (reached()) return;
  synchronise();
  throw Refusal{cudaErrorNotReady};
}

bool is_legacy(cudaStream_t handle) { return handle == nullptr || handle == cudaStreamLegacy; }

Stream& stream_of(cudaStream_t handle) {
  if (is_legacy(handle)) return legacy_stream();
  if (handle == cudaStreamPerThread) {
    thread_local Stream& own = new_stream();
    return own;
  }
  for (const auto& stream : streams()) {
    if (reinterpret_cast<cudaStream_t>(stream.get()) == handle && !stream->destroyed) return *stream;
  }
  throw Refusal{cudaErrorInvalidResourceHandle};
}

// Newest first: an order that no correct program can depend on, and that a careless one is unlikely to survive.
void finish_all_streams() {
  for (std::size_t i = streams().size(); i-- > 0;) Mark(*streams()[i]).synchronise();
  std::erase_if(streams(), [](const auto& stream) { return stream->destroyed; });
}

void synchronise_device() {
  for (const auto& stream : streams()) stream->forbid_capture();
  finish_all_streams();
  ++device().counters.synchronisations;
}

void forbid_unsafe_call() {
  if (thread_mode == cudaStreamCaptureModeRelaxed) return;
  for (const auto& stream : streams()) {
    if (!stream->capture || stream->capture->mode == cudaStreamCaptureModeRelaxed) continue;
    const bool global =
        stream->capture->mode == cudaStreamCaptureModeGlobal && thread_mode == cudaStreamCaptureModeGlobal;
    if (global || stream->capture->thread == std::this_thread::get_id()) stream->forbid_capture();
  }
}

}  // namespace lamina::emulator

using namespace lamina::emulator;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* handle, unsigned flags) {
  return runtime_call([&] {
    require(handle && flags <= cudaStreamNonBlocking);
    Stream& stream = new_stream();
    stream.blocking = flags != cudaStreamNonBlocking;
    *handle = reinterpret_cast<cudaStream_t>(&stream);
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* handle) { return cudaStreamCreateWithFlags(handle, cudaStreamDefault); }

cudaError_t cudaStreamGetFlags(cudaStream_t handle, unsigned* flags) {
  return runtime_call([&] { *flags = stream_of(handle).blocking ? cudaStreamDefault : cudaStreamNonBlocking; });
}

cudaError_t cudaStreamGetId(cudaStream_t handle, unsigned long long* id) {
  return runtime_call([&] { *id = stream_of(handle).id; });
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  return runtime_call([&] {
    require(!is_legacy(handle) && handle != cudaStreamPerThread, cudaErrorInvalidResourceHandle);
    Stream& stream = stream_of(handle);
    stream.capture.reset();
    stream.destroyed = true;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  return runtime_call([&] {
    end_for_host(handle).synchronise();
    ++device().counters.synchronisations;
  });
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  return runtime_call([&] { end_for_host(handle).query(); });
}

cudaError_t cudaDeviceSynchronize() { return runtime_call(synchronise_device); }

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return runtime_call([&] { std::swap(*mode, thread_mode); });
}
