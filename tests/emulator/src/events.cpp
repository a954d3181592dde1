#include <chrono>

#include "handles.hpp"
#include "streams.hpp"

using namespace lamina::emulator;
using Clock = std::chrono::steady_clock;

struct CUevent_st {
  bool timed = true;
  Mark mark;
  std::shared_ptr<Clock::time_point> time;  ///< one for each recording, as an earlier one may still be queued
  const Stream* captured_by = nullptr;
};

namespace {

using Events = Handles<CUevent_st>;

const CUevent_st& event_for_host(cudaEvent_t handle) {
  const CUevent_st& event = *Events::get(handle);
  require(!event.captured_by, cudaErrorCapturedEvent);
  forbid_unsafe_call();
  return event;
}

}  // namespace

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* handle, unsigned flags) {
  return runtime_call([&] { *handle = Events::create({.timed = (flags & cudaEventDisableTiming) == 0}); });
}

cudaError_t cudaEventCreate(cudaEvent_t* handle) { return cudaEventCreateWithFlags(handle, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t handle) {
  return runtime_call([&] { Events::destroy(handle); });
}

cudaError_t cudaEventRecord(cudaEvent_t handle, cudaStream_t on) {
  return runtime_call([&] {
    CUevent_st& event = *Events::get(handle);
    Stream& stream = stream_of(on);
    auto time = std::make_shared<Clock::time_point>();
    stream.submit([time] { *time = Clock::now(); });
    event = {event.timed, Mark(stream), time, stream.capture ? &stream : nullptr};
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t on, cudaEvent_t handle, unsigned flags) {
  return runtime_call([&] {
    const CUevent_st& event = *Events::get(handle);
    Stream& stream = stream_of(on);
    require(flags == 0, cudaErrorNotSupported);
    if (event.captured_by) {
      require(event.captured_by == &stream && stream.capture, cudaErrorNotSupported);
    } else if (event.time) {
      stream.forbid_capture(cudaErrorStreamCaptureIsolation);
      stream.submit([mark = event.mark] { mark.reach(); });
    }
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t handle) {
  return runtime_call([&] {
    const Mark& mark = event_for_host(handle).mark;
    if (!mark.reached()) ++device().counters.synchronisations;
    mark.synchronise();
  });
}

cudaError_t cudaEventQuery(cudaEvent_t handle) {
  return runtime_call([&] { event_for_host(handle).mark.query(); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t from, cudaEvent_t to) {
  return runtime_call([&] {
    const CUevent_st &start = event_for_host(from), &end = event_for_host(to);
    require(start.timed && end.timed && start.time && end.time, cudaErrorInvalidResourceHandle);
    require(start.mark.reached() && end.mark.reached(), cudaErrorNotReady);
    *milliseconds = std::chrono::duration<float, std::milli>(*end.time - *start.time).count();
  });
}
