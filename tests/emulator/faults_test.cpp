// Broken kernels and broken host code are caught.
#include <csignal>
#include <cstring>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.hpp"

namespace lamina::emulator::test {

// Outside the unnamed namespace: a template with external linkage has symbols of another kind.
template <int size>
__global__ void read_shared_first(int* out, int index) {
  __shared__ int tile[size];
  out[blockIdx.x] = tile[index];
  __syncthreads();
  tile[index] = 7;
}

namespace {

template <class Count>
__device__ __attribute__((noinline)) int count_calls(Count count) {
  __shared__ int calls;
  return count(calls);
}

__global__ void read_shared_in_helper(int* out) {
  __shared__ __align__(16) int own[2];
  out[blockIdx.x] = count_calls([](int& calls) { return calls++; }) + own[blockIdx.x % 2]++;
}

TEST_CASE("device memory, and shared memory in every block, starts poisoned") {
  const Session session;
  const Buffer<int> out(3);
  CHECK(isnan(Buffer<float>(1).read()[0]));
  ok(start({3, 1}, read_shared_first<8>, out, 5));
  CHECK(out.read() == std::vector{-1, -1, -1});
  ok(start({3, 1}, read_shared_in_helper, out));
  CHECK(out.read() == std::vector{-2, -2, -2});
}

TEST_CASE("an index beyond a shared array faults, and the fault sticks") {
  const Session session;
  const Buffer<int> out(1);
  ok(start({1, 1}, read_shared_first<8>, out, 8));
  check_fault(cudaErrorIllegalAddress, "array index out of bounds");
  check_fault(cudaErrorIllegalAddress, "read_shared_first<8>");
  CHECK(cudaGetLastError() == cudaErrorIllegalAddress);
  CHECK(cudaMemset(out, 0, 4) == cudaErrorIllegalAddress);
}

__global__ void move_one(int* data, int to, int from) { data[to] = data[from] + 1; }

TEST_CASE("accesses outside an allocation fault") {
  struct Case {
    int size, to, from;
    const char* words;
  };
  for (const Case c :
       {Case{64, 0, 64, "offset 256 of a device allocation of 256 bytes"}, Case{1024, -1, 0, "offset -4 of"},
        Case{10, 10, 0, "just outside"}, Case{10, -1, 0, "just outside"}}) {
    const Session session;
    const Buffer<int> data(c.size);
    ok(start({1, 1}, move_one, data, c.to, c.from));
    check_fault(cudaErrorIllegalAddress, c.words);
  }
}

TEST_CASE("a use of freed memory faults") {
  const Session session;
  int* const stale = Buffer<int>(4);
  ok(start({1, 1}, move_one, stale, 0, 1));
  check_fault(cudaErrorIllegalAddress, "freed device allocation");
}

__global__ void load_vector(float* data, int offset) {
  const float4 v = *reinterpret_cast<const float4*>(data + offset);
  data[0] = v.x + v.w;
}

TEST_CASE("a misaligned vector load faults") {
  const Session session;
  const Buffer<float> data(16);
  ok(start({1, 1}, load_vector, data, 4));
  ok(cudaDeviceSynchronize());
  ok(start({1, 1}, load_vector, data, 2));
  check_fault(cudaErrorMisalignedAddress, "faults_test.cpp");
}

struct Target {
  int value;
  int* at;
};

__global__ void store(Target target) { *target.at = target.value; }

struct Targets {
  Target targets[6];
  bool wanted;
  int* unused;
};

__global__ void store_first(Targets all) { *all.targets[0].at = all.wanted ? 1 : 0; }

TEST_CASE("an address left in padding is not taken for a pointer, even after a long array") {
  const Session session;
  const Buffer<int> out(1);
  const int pageable = 0;
  const std::vector stale(sizeof(Targets) / sizeof(void*), &pageable);
  Targets all;
  std::memcpy(static_cast<void*>(&all), static_cast<const void*>(stale.data()), sizeof all);
  for (Target& target : all.targets) target.at = out;
  all.wanted = true;
  all.unused = nullptr;
  ok(start({1, 1}, store_first, all));
  CHECK(out.read()[0] == 1);
}

TEST_CASE("a kernel may be given pinned memory, but not pageable memory") {
  const Session session;
  int *pinned = nullptr, pageable = 0;
  ok(cudaMallocHost(&pinned, 4));
  ok(start({1, 1}, store, Target{3, pinned}));
  ok(cudaDeviceSynchronize());
  CHECK(*pinned == 3);
  ok(cudaFreeHost(pinned));
  SUBCASE("as an argument") { ok(start({1, 1}, add_to_each<int>, &pageable, 1)); }
#if __has_builtin(__builtin_clear_padding)
  SUBCASE("in a struct") { ok(start({1, 1}, store, Target{3, &pageable})); }
#endif
  check_fault(cudaErrorIllegalAddress, "pageable");
  CHECK(pageable == 0);
}

TEST_CASE("a host read of device memory kills the process, even after a kernel has used it") {
  const Session session;
  const Buffer<int> data(1);
  ok(start({1, 1}, add_to_each<int>, data, 1));
  ok(cudaDeviceSynchronize());
  const pid_t child = ::fork();
  if (child == 0) {
    const rlimit no_core{};
    ::setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGSEGV, SIG_DFL);
    const Buffer<int> restores_the_trap(1);
    ::_exit(*static_cast<volatile int*>(data));
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV));
}

enum class Mistake { early_return, two_barriers, absent_lanes, mixed_shuffles, caller_left_out, odd_width };

__global__ void make_mistake(Mistake mistake) {
  const bool low = threadIdx.x < 16;
  if (mistake == Mistake::early_return && low) return;
  if (mistake == Mistake::two_barriers && low) __syncthreads();
  if (mistake == Mistake::absent_lanes && low) __shfl_xor_sync(~0U, 1, 1);
  if (mistake == Mistake::mixed_shuffles) low ? __shfl_up_sync(~0U, 1, 1) : __shfl_down_sync(~0U, 1, 1);
  if (mistake == Mistake::caller_left_out) __syncwarp(0xffff);
  if (mistake == Mistake::odd_width) __shfl_sync(~0U, 1, 0, 12);
  __syncthreads();
}

TEST_CASE("divergent barriers and bad warp operations fault") {
  const std::pair<Mistake, const char*> cases[] = {{Mistake::early_return, "16 of 32 threads reach"},
                                                   {Mistake::two_barriers, "threads wait at"},
                                                   {Mistake::absent_lanes, "absent lanes"},
                                                   {Mistake::mixed_shuffles, "disagree"},
                                                   {Mistake::caller_left_out, "leaves out the caller"},
                                                   {Mistake::odd_width, "power of two"}};
  for (const auto& [mistake, words] : cases) {
    const Session session;
    ok(start({1, 32}, make_mistake, mistake));
    check_fault(cudaErrorLaunchFailure, words);
  }
}

__global__ void broadcast_without_barrier(int* out) {
  __shared__ int value;
  if (threadIdx.x == 0) value = 5;
  __syncwarp();
  out[threadIdx.x] = value;
}

TEST_CASE("the reverse order exposes a missing barrier") {
  for (const bool reverse : {false, true}) {
    const Session session({.reverse = reverse});
    const Buffer<int> out(64);
    ok(start({1, 64}, broadcast_without_barrier, out));
    CHECK(out.read().back() == (reverse ? -1 : 5));
  }
}

}  // namespace
}  // namespace lamina::emulator::test
