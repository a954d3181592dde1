// Stream capture. A graph is the list of the work that one stream was given.
#include <utility>

#include "handles.hpp"
#include "streams.hpp"

using namespace lamina::emulator;

struct CUgraph_st {
  std::vector<Work> work;
  Tally tally;
};

struct CUgraphExec_st : CUgraph_st {};

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return runtime_call([&] {
    require(!is_legacy(handle), cudaErrorStreamCaptureUnsupported);
    Stream& stream = stream_of(handle);
    require(!stream.capture, cudaErrorIllegalState);
    stream.capture = Capture{.mode = mode};
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  return runtime_call([&] {
    Stream& stream = stream_of(handle);
    require(stream.capture.has_value(), cudaErrorIllegalState);
    Capture capture = *std::exchange(stream.capture, std::nullopt);
    if (graph) *graph = nullptr;
    require(capture.mode == cudaStreamCaptureModeRelaxed || capture.thread == std::this_thread::get_id(),
            cudaErrorStreamCaptureWrongThread);
    require(!capture.invalidated, cudaErrorStreamCaptureInvalidated);
    if (graph) *graph = Handles<CUgraph_st>::create({std::move(capture.work), std::move(capture.tally)});
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  return runtime_call([&] {
    const auto& capture = stream_of(handle).capture;
    *status = cudaStreamCaptureStatusNone;
    if (capture) *status = capture->invalidated ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return runtime_call([&] {
    require(flags == 0, cudaErrorNotSupported);
    *executable = Handles<CUgraphExec_st>::create({*Handles<CUgraph_st>::get(graph)});
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t handle) {
  return runtime_call([&] {
    Stream& stream = stream_of(handle);
    stream.forbid_capture();
    const auto graph = Handles<CUgraphExec_st>::get(executable);
    stream.submit([graph] {
      for (const Work& work : graph->work) {
        if (device().fault == cudaSuccess) work();
      }
    });
    ++device().counters.graph_launches;
    graph->tally.count(device().counters.graph_kernels);
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return runtime_call([&] { Handles<CUgraph_st>::destroy(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return runtime_call([&] { Handles<CUgraphExec_st>::destroy(executable); });
}
