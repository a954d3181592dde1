// Stream capture, and what it forbids.
#include <thread>

#include "fixture.hpp"

namespace lamina::emulator::test {
namespace {

TEST_CASE("a graph freezes arguments, but reads memory anew") {
  const Session session;
  const OwnStream stream(cudaStreamDefault);
  const Buffer<int> data(std::vector{0});
  int* pinned = nullptr;
  ok(cudaMallocHost(&pinned, 4));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  int value = 1;
  ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  ok(cudaMemcpyAsync(data, pinned, 4, cudaMemcpyHostToDevice, stream));
  ok(start({1, 1, stream}, add_to_each<int>, data, value));
  ok(cudaStreamEndCapture(stream, &graph));
  ok(cudaGraphInstantiate(&executable, graph));
  ok(cudaGraphDestroy(graph));
  CHECK(data.read()[0] == 0);
  for (value = 10; value <= 20; value += 10) {
    *pinned = value;
    ok(cudaGraphLaunch(executable, stream));
    CHECK(data.read()[0] == value + 1);
  }
  CHECK(counters().graph_launches == 2);
  CHECK(counters().launches == 0);

  ok(cudaFreeHost(pinned));
  ok(cudaGraphLaunch(executable, stream));
  ok(cudaGraphExecDestroy(executable));
  check_fault(cudaErrorIllegalAddress, "freed pinned allocation");
}

TEST_CASE("a forbidden call spoils the capture, but not the stream") {
  const Session session;
  const OwnStream stream(cudaStreamDefault);
  const Buffer<int> data(1);
  const auto spoils = [&](cudaError_t expected, auto call) {
    ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(call() == expected);
    cudaStreamCaptureStatus status{};
    ok(cudaStreamIsCapturing(stream, &status));
    CHECK(status == cudaStreamCaptureStatusInvalidated);
    CHECK(cudaMemsetAsync(data, 0, 4, stream) == cudaErrorStreamCaptureInvalidated);
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated);
    ok(cudaStreamSynchronize(stream));
  };
  void* more = nullptr;
  spoils(cudaErrorStreamCaptureUnsupported, [&] { return cudaMalloc(&more, 4); });
  spoils(cudaErrorStreamCaptureUnsupported, [&] { return cudaFree(data); });
  spoils(cudaErrorStreamCaptureUnsupported, [&] { return cudaStreamSynchronize(stream); });
  spoils(cudaErrorStreamCaptureUnsupported, [&] { return cudaDeviceSynchronize(); });
  spoils(cudaErrorStreamCaptureImplicit, [&] { return cudaMemset(data, 0, 4); });
  CHECK(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal) == cudaErrorStreamCaptureUnsupported);
}

TEST_CASE("only a global capture forbids other threads to allocate") {
  const Session session;
  const OwnStream stream;
  for (const auto mode : {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal}) {
    const bool allowed = mode != cudaStreamCaptureModeGlobal;
    void* data = nullptr;
    cudaGraph_t graph = nullptr;
    ok(cudaStreamBeginCapture(stream, mode));
    std::thread([&] { CHECK((cudaMalloc(&data, 4) == cudaSuccess) == allowed); }).join();
    CHECK((cudaStreamEndCapture(stream, &graph) == cudaSuccess) == allowed);
    if (graph) ok(cudaGraphDestroy(graph));
    ok(cudaFree(data));
  }
}

}  // namespace
}  // namespace lamina::emulator::test
