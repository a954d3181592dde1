// Misuse of the instructions in detail/ptx.hpp is caught. tests/cuda/instruction_cases.hpp checks their results.
#include <lamina/backends/cuda/detail/ptx.hpp>

#include "fixture.hpp"

namespace lamina::emulator::test {
namespace {

namespace ptx = detail::gpu::ptx;

/// Three copies, the last in no group, and what their targets hold after each wait.
__global__ void watch_copies(int* seen, const int* from) {
  __shared__ __align__(16) int tile[12];
  for (int copy = 0; copy < 12; copy += 4) {
    tile[copy] = 5;
    ptx::start_copy(tile + copy, from + copy);
    if (copy < 8) ptx::commit_copies();
  }
  const auto look = [&] {
    for (int copy = 0; copy < 12; copy += 4) *seen++ = tile[copy];
  };
  ptx::await_copies<2>();
  look();
  ptx::await_copies<1>();
  look();
  ptx::await_copies<0>();
  look();
  ptx::commit_copies();
  ptx::await_copies<0>();
  look();
}

TEST_CASE("cp.async poisons its target, and copies only at the wait for its group") {
  const Session session;
  const Buffer<int> seen(12), from(std::vector(12, 7));
  ok(start({1, 1}, watch_copies, seen, from));
  CHECK(seen.read() == std::vector{-1, -1, -1, 7, -1, -1, 7, 7, -1, 7, 7, 7});
}

__global__ void copy_at(const char* from, int to, bool waits) {
  ptx::start_copy(ptx::dynamic_shared() + to, from);
  ptx::commit_copies();
  if (waits) ptx::await_copies<0>();
}

TEST_CASE("cp.async is checked for alignment, bounds and a wait") {
  struct Case {
    int from, to;
    bool waits;
    cudaError_t status;
    const char* words;
  };
  for (const Case& c : {Case{16, 48, true, cudaSuccess, ""},
                        Case{8, 0, true, cudaErrorMisalignedAddress, "source of cp.async is not aligned"},
                        Case{0, 8, true, cudaErrorMisalignedAddress, "target of cp.async is not aligned"},
                        Case{32, 0, true, cudaErrorIllegalAddress, "source of cp.async is at offset 32"},
                        Case{0, 64, true, cudaErrorIllegalAddress, "outside shared memory"},
                        Case{0, -16, true, cudaErrorIllegalAddress, "outside shared memory"},
                        Case{0, 0, false, cudaErrorLaunchFailure, "ends before its cp.async"}}) {
    const Session session;
    const Buffer<char> from(40);
    ok(start({.shared_bytes = 64}, copy_at, from + c.from, c.to, c.waits));
    check_fault(c.status, c.words);
  }
}

enum class Slip { none, misaligned_row, global_row, absent_lane, mixed_types, stray_prefetch };

__global__ void use_tensor_cores(Slip slip, const int* global) {
  __shared__ __align__(16) int tile[32 * 4 + 1];
  const bool odd_one = threadIdx.x == 9;
  const int* row = tile + 4 * threadIdx.x + (odd_one && slip == Slip::misaligned_row ? 1 : 0);
  unsigned a[4];
  ptx::load_matrices(a, odd_one && slip == Slip::global_row ? global : row);
  ptx::prefetch(global, slip == Slip::stray_prefetch ? 32 : 16);
  float c[4] = {};
  if (odd_one && slip == Slip::absent_lane) return;
  if (odd_one && slip == Slip::mixed_types) return ptx::multiply_add<detail::BFloat>(c, a, 0, 0);
  ptx::multiply_add<detail::Half>(c, a, 0, 0);
}

TEST_CASE("ldmatrix needs aligned shared rows, and mma a whole warp that agrees") {
  const auto check = [](Slip slip, cudaError_t status, const char* words) {
    const Session session;
    const Buffer<int> global(4);
    ok(start({1, 32}, use_tensor_cores, slip, global));
    check_fault(status, words);
  };
  check(Slip::none, cudaSuccess, "");
  check(Slip::misaligned_row, cudaErrorMisalignedAddress, "a row of ldmatrix");
  check(Slip::global_row, cudaErrorIllegalAddress, "outside shared memory");
  check(Slip::absent_lane, cudaErrorLaunchFailure, "absent lanes");
  check(Slip::mixed_types, cudaErrorLaunchFailure, "disagree");
  check(Slip::stray_prefetch, cudaErrorIllegalAddress, "a prefetch is at offset 16");
}

__global__ void swap_dynamic(int* out, int index) {
  __shared__ int fixed[256];
  int& value = reinterpret_cast<int*>(ptx::dynamic_shared())[index];
  out[blockIdx.x] = value;
  fixed[index % 256] = 3;
  value = fixed[threadIdx.x];
}

TEST_CASE("dynamic shared memory starts poisoned, ends where it should, and needs an opt-in beyond 48 KiB in all") {
  const Session session({.shared_bytes_limit = 100 << 10});
  const Buffer<int> out(2);
  const auto launch = [&](std::size_t kib, int index) {
    return start({.blocks = 2, .shared_bytes = kib << 10}, swap_dynamic, out, index);
  };
  const auto allow = [](int kib) {
    return cudaFuncSetAttribute(reinterpret_cast<const void*>(swap_dynamic),
                                cudaFuncAttributeMaxDynamicSharedMemorySize, kib << 10);
  };
  ok(launch(47, 47 * 256 - 1));
  CHECK(out.read() == std::vector{-1, -1});
  CHECK(launch(48, 0) == cudaErrorInvalidValue);
  CHECK(allow(100) == cudaErrorInvalidValue);
  ok(allow(99));
  CHECK(launch(100, 0) == cudaErrorInvalidValue);
  ok(launch(99, 99 * 256));
  check_fault(cudaErrorIllegalAddress, "past the end of dynamic shared memory");
}

__global__ void wait_in_block(unsigned block) {
  if (blockIdx.x == block && threadIdx.x == 1) ptx::wait_for_earlier_kernels();
}

TEST_CASE("a kernel that starts early must wait, in one thread at least") {
  const Session session;
  ok(start({3, 2}, wait_in_block, 3));
  ok(start({.blocks = 3, .threads = 2, .early = true}, wait_in_block, 1));
  ok(cudaDeviceSynchronize());
  ok(start({.blocks = 3, .threads = 2, .early = true}, wait_in_block, 3));
  check_fault(cudaErrorLaunchFailure, "never waits");
}

enum class Before { read, write, copy };

__global__ void touch_before_wait(Before touch, int* at, int* out) {
  __shared__ __align__(16) int tile[4];
  if (touch == Before::read) tile[0] = *at;
  if (touch == Before::write) *at = tile[0] = 0;
  if (touch == Before::copy) ptx::start_copy(tile, at);
  ptx::commit_copies();
  ptx::wait_for_earlier_kernels();
  ptx::await_copies<0>();
  *out = tile[0];
}

TEST_CASE("before its wait, a kernel may write nothing, and read nothing that a running kernel may write") {
  for (const std::size_t size : {8, 1 << 20}) {
    const auto run = [&](Before touch, int index, bool copy_between, const char* words) {
      const Session session;
      const Buffer<int> data(std::vector(size, 0)), out(1);
      const int one = 1;
      ok(start({1, 1}, add_to_each<int>, data, 1));
      ok(start({.blocks = 1, .threads = 2, .early = true}, wait_in_block, 0));
      if (copy_between) ok(cudaMemcpyAsync(out, &one, 4, cudaMemcpyHostToDevice));
      ok(start({.early = true}, touch_before_wait, touch, data + index, out));
      check_fault(*words == 0 ? cudaSuccess : cudaErrorLaunchFailure, words);
    };
    run(Before::read, 0, false, "a read of what a kernel wrote before the wait");
    run(Before::copy, 0, false, "a read of what a kernel wrote before the wait");
    run(Before::read, 0, true, "");
    run(Before::write, 4, true, "a write before the wait");
    if (size == 8) run(Before::read, 4, false, "");
  }
}

}  // namespace
}  // namespace lamina::emulator::test
