// Devices, memory, streams and events.
#include <thread>

#include "fixture.hpp"

namespace lamina::emulator::test {
namespace {

TEST_CASE("a missing driver and a missing device are told apart") {
  int count = 0;
  {
    const Session session({.driver = false});
    CHECK(cudaGetDeviceCount(&count) == cudaErrorInsufficientDriver);
  }
  {
    const Session session({.devices = 0});
    CHECK(std::string(cudaGetErrorName(cudaGetDeviceCount(&count))) == "cudaErrorNoDevice");
    CHECK(std::string(cudaGetErrorString(cudaSetDevice(0))) == "no CUDA-capable device is detected");
  }
  CHECK(cudaSetDevice(1) == cudaErrorInvalidDevice);
  ok(cudaDeviceGetAttribute(&count, cudaDevAttrComputeCapabilityMajor, 0));
  CHECK(count == Settings{}.architecture / 10);
}

TEST_CASE("memory runs out at the limit, and comes back") {
  const Session session({.memory_limit = device_bytes_in_use() + 1000});
  void* data = nullptr;
  {
    const Buffer<char> most(600);
    std::size_t available = 0, total = 0;
    ok(cudaMemGetInfo(&available, &total));
    CHECK(available == 400);
    CHECK(cudaMalloc(&data, 401) == cudaErrorMemoryAllocation);
  }
  ok(cudaMalloc(&data, 1000));
  CHECK(cudaFreeHost(data) == cudaErrorInvalidValue);
  ok(cudaFree(data));
  CHECK(cudaFree(data) == cudaErrorInvalidValue);
  CHECK(counters().allocations == 2);
}

TEST_CASE("freeing memory does not wait for the work that uses it") {
  const Session session;
  ok(start({1, 1}, add_to_each<int>, Buffer<int>(1), 1));
  check_fault(cudaErrorIllegalAddress, "freed device allocation");
}

TEST_CASE("copies and fills follow pitches, and check ranges and directions") {
  const Session session;
  const Buffer<char> data(std::vector<char>(8, '.'));
  ok(cudaMemcpy2DAsync(data, 4, "ab-cd", 3, 2, 2, cudaMemcpyHostToDevice));
  ok(cudaMemset2DAsync(data + 3, 4, '!', 1, 2));
  CHECK(std::string(data.read().data(), 8) == "ab.!cd.!");
  CHECK(counters().bytes_to_device == 12);
  CHECK(counters().bytes_to_host == 8);
  CHECK(counters().synchronisations == 2);

  char host[9] = {};
  CHECK(cudaMemcpy(host, data, 9, cudaMemcpyDeviceToHost) == cudaErrorInvalidValue);
  CHECK(cudaMemcpy(host, data, 8, cudaMemcpyHostToDevice) == cudaErrorInvalidValue);
  CHECK(cudaMemset(host, 0, 8) == cudaErrorInvalidValue);
  CHECK(cudaMemcpy2D(host, 1, data, 4, 2, 2, cudaMemcpyDefault) == cudaErrorInvalidPitchValue);
}

TEST_CASE("pinned memory is read and written late; a pageable source is staged at once") {
  const Session session;
  const OwnStream stream;
  const Buffer<int> data(2);
  int *pinned = nullptr, pageable = 1;
  ok(cudaMallocHost(&pinned, 8));
  pinned[0] = 1;
  ok(cudaMemcpyAsync(data, pinned, 4, cudaMemcpyHostToDevice, stream));
  ok(cudaMemcpyAsync(data + 1, &pageable, 4, cudaMemcpyHostToDevice, stream));
  ok(cudaMemcpyAsync(pinned, data, 8, cudaMemcpyDeviceToHost, stream));
  pinned[0] = pageable = 2;
  CHECK(pinned[1] == -1);
  ok(cudaStreamSynchronize(stream));
  CHECK(std::vector(pinned, pinned + 2) == std::vector{2, 1});
  ok(cudaFreeHost(pinned));
}

TEST_CASE("the legacy stream waits for blocking streams only") {
  const Session session;
  const OwnStream blocking(cudaStreamDefault), independent;
  const Buffer<int> data(std::vector{0});
  ok(start({1, 1, blocking}, add_to_each<int>, data, 1));
  ok(start({1, 1, independent}, add_to_each<int>, data, 10));
  CHECK(data.read()[0] == 1);
  CHECK(cudaStreamQuery(independent) == cudaErrorNotReady);
  CHECK(cudaStreamQuery(independent) == cudaSuccess);
  CHECK(data.read()[0] == 11);
}

TEST_CASE("an event orders streams, and covers only the work before it") {
  const Session session;
  const OwnStream producer;
  const Buffer<int> data(std::vector{0});
  cudaEvent_t before = nullptr, after = nullptr;
  ok(cudaEventCreate(&before));
  ok(cudaEventCreate(&after));
  ok(cudaEventRecord(before, producer));
  ok(start({1, 1, producer}, add_to_each<int>, data, 1));
  ok(cudaEventRecord(after, producer));
  ok(start({1, 1, producer}, add_to_each<int>, data, 10));
  float milliseconds = 0;
  CHECK(cudaEventElapsedTime(&milliseconds, before, after) == cudaErrorNotReady);
  SUBCASE("for a stream") { ok(cudaStreamWaitEvent(nullptr, after)); }
  SUBCASE("for the host") { ok(cudaEventSynchronize(after)); }
  CHECK(data.read()[0] == 1);
  ok(cudaEventElapsedTime(&milliseconds, before, after));
  CHECK(milliseconds > 0);
  ok(cudaEventDestroy(before));
  ok(cudaEventDestroy(after));
  CHECK(cudaEventRecord(after) == cudaErrorInvalidResourceHandle);
}

TEST_CASE("kernels and uploads are counted when they are submitted, directly or by a graph") {
  const Session session({.multiprocessors = 132});
  int multiprocessors = 0;
  ok(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  CHECK(multiprocessors == 132);

  const OwnStream stream;
  const Buffer<int> whole(std::vector{0});
  const Buffer<float> real(1);
  const float zero = 0;
  ok(start({1, 1, stream}, add_to_each<int>, whole, 1));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  ok(cudaMemcpyAsync(real, &zero, 4, cudaMemcpyHostToDevice, stream));
  ok(start({1, 1, stream}, add_to_each<int>, whole, 1));
  ok(start({1, 1, stream}, add_to_each<float>, real, 1));
  ok(cudaStreamEndCapture(stream, &graph));
  ok(cudaGraphInstantiate(&executable, graph, 0));
  for (int round = 0; round < 3; ++round) ok(cudaGraphLaunch(executable, stream));
  CHECK(counters().launches == 1);
  CHECK(counters().graph_kernels == 6);
  CHECK(counters().uploads == 4);
  CHECK(launches_of("add_to_each") == 7);
  CHECK(launches_of("add_to_each<float>") == 3);
  CHECK(launches_of("subtract") == 0);
  CHECK(last_grid_of("add_to_each")[0] == 1);
  CHECK(last_grid_of("subtract")[0] == 0);
  ok(cudaStreamSynchronize(stream));
  ok(cudaGraphExecDestroy(executable));
  ok(cudaGraphDestroy(graph));
}

TEST_CASE("work that is only counted needs no memory, and downloads zeros") {
  constexpr std::size_t terabyte = std::size_t{1} << 40;
  const Session session({.memory_limit = 2 * terabyte, .run_kernels = false});
  const Buffer<char> huge(terabyte);
  const Buffer<int> small(std::vector{5, 6});
  ok(cudaMemset(huge, 1, terabyte));
  ok(start({1 << 30, 1024}, add_to_each<int>, small, 1));
  CHECK(small.read() == std::vector{0, 0});
  CHECK(counters().launches == 1);
  CHECK(counters().bytes_to_device == 8);
}

TEST_CASE("two host threads share the device") {
  const Session session;
  const auto work = [] {
    const OwnStream stream(cudaStreamDefault);
    const Buffer<int> data(std::vector(128, 0));
    for (int step = 1; step <= 300; ++step) {
      ok(start({2, 64, stream}, add_to_each<int>, data, 1));
      CHECK(data.read() == std::vector(128, step));
    }
  };
  std::thread other(work);
  work();
  other.join();
  CHECK(counters().launches == 600);
}

}  // namespace
}  // namespace lamina::emulator::test
