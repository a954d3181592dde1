// Stand-ins for the instructions that the backend writes as PTX.
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include <cuda_bf16.h>

#include <lamina/backends/cuda/detail/ptx.hpp>

#include "allocations.hpp"
#include "block.hpp"
#include "device.hpp"
#include "shared_memory.hpp"

using namespace lamina::emulator;

namespace lamina::detail::gpu::ptx {
namespace {

constexpr std::size_t row_bytes = 16;

void check_aligned(const void* address, const char* what) {
  if (reinterpret_cast<std::uintptr_t>(address) % row_bytes == 0) return;
  fail_thread(cudaErrorMisalignedAddress, std::string(what) + " is not aligned to 16 bytes");
}

void check_shared(const void* address, const char* what) {
  check_aligned(address, what);
  if (!is_shared(address, row_bytes))
    fail_thread(cudaErrorIllegalAddress, std::string(what) + " is outside shared memory");
}

void check_global(const void* address, std::size_t bytes, const char* what) {
  if (!is_allocated(address, bytes))
    fail_thread(cudaErrorIllegalAddress, what + (" is at " + describe_address(address)));
}

/// Value `half` of the two in a word.
template <class T>
float value_in(unsigned word, int half) {
  return to_float(T{static_cast<std::uint16_t>(word >> 16 * half)});
}

struct Fragments {
  float* c;
  const unsigned* a;
  unsigned b[2];
};

template <class T>
void multiply(const Lanes& lanes) {
  float a[16][16], b[16][8];  // [row, k] and [k, column]
  for (int lane = 0; lane < warpSize; ++lane) {
    const Fragments& own = *static_cast<Fragments*>(lanes[lane]);
    const int g = lane / 4, t = lane % 4;
    for (int half = 0; half < 2; ++half) {
      for (int i = 0; i < 4; ++i) a[g + 8 * (i % 2)][2 * t + 8 * (i / 2) + half] = value_in<T>(own.a[i], half);
      for (int i = 0; i < 2; ++i) b[2 * t + 8 * i + half][g] = value_in<T>(own.b[i], half);
    }
  }
  float sums[16][8] = {};
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) sums[row][column] += a[row][k] * b[k][column];
    }
  }
  for (int lane = 0; lane < warpSize; ++lane) {
    float* c = static_cast<Fragments*>(lanes[lane])->c;
    for (int i = 0; i < 4; ++i) c[i] += sums[lane / 4 + 8 * (i / 2)][2 * (lane % 4) + i % 2];
  }
}

struct MatrixRow {
  unsigned* words;
  const void* address;
};

template <bool transposed>
void spread_matrices(const Lanes& lanes) {
  std::uint16_t values[4][8][8];
  for (int lane = 0; lane < warpSize; ++lane) {
    std::memcpy(values[lane / 8][lane % 8], static_cast<MatrixRow*>(lanes[lane])->address, row_bytes);
  }
  for (int lane = 0; lane < warpSize; ++lane) {
    const int g = lane / 4, first = 2 * (lane % 4);
    for (int i = 0; i < 4; ++i) {
      const auto value = [&](int at) -> unsigned { return transposed ? values[i][at][g] : values[i][g][at]; };
      static_cast<MatrixRow*>(lanes[lane])->words[i] = value(first) | value(first + 1) << 16;
    }
  }
}

void load(MatrixRow own, WarpInstruction spread) {
  check_shared(own.address, "a row of ldmatrix");
  meet_whole_warp(spread, &own);
}

void finish_copies(int pending_groups) {
  AsyncCopies& copies = thread_state().copies;
  std::size_t done = 0;
  for (; done < copies.started.size() && copies.started[done].group < copies.groups - pending_groups; ++done) {
    const AsyncCopy& copy = copies.started[done];
    copy.from ? std::memcpy(copy.to, copy.from, row_bytes) : std::memset(copy.to, 0, row_bytes);
  }
  copies.started.erase(copies.started.begin(), copies.started.begin() + static_cast<std::ptrdiff_t>(done));
}

}  // namespace

template <class T>
void multiply_add(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  Fragments own{c, a, {b0, b1}};
  meet_whole_warp(multiply<T>, &own);
}
template void multiply_add<Half>(float (&)[4], const unsigned (&)[4], unsigned, unsigned);
template void multiply_add<BFloat>(float (&)[4], const unsigned (&)[4], unsigned, unsigned);

void load_matrices(unsigned (&words)[4], const void* row) { load({words, row}, spread_matrices<false>); }
void load_matrices_transposed(unsigned (&words)[4], const void* row) { load({words, row}, spread_matrices<true>); }

void start_copy(void* shared, const void* global, bool wanted) {
  check_shared(shared, "the target of cp.async");
  check_aligned(global, "the source of cp.async");
  if (wanted) check_global(global, row_bytes, "the source of cp.async");
  // Hardware may read at once, so an access that is too early must show now.
  if (wanted && thread_state().overlapping) [[maybe_unused]]
    const char first = *static_cast<const volatile char*>(global);
  std::memset(shared, poison, row_bytes);
  AsyncCopies& copies = thread_state().copies;
  copies.started.push_back({shared, wanted ? global : nullptr, copies.groups});
}

void commit_copies() { ++thread_state().copies.groups; }

template <int Pending>
void await_copies() {
  finish_copies(Pending);
}
template void await_copies<0>();
template void await_copies<1>();
template void await_copies<2>();
template void await_copies<3>();
template void await_copies<4>();
template void await_copies<5>();
template void await_copies<6>();
template void await_copies<7>();

unsigned subtract_bfloats(unsigned a, unsigned b) {
  const auto difference = [&](int half) -> unsigned {
    return __bfloat16_as_ushort(__float2bfloat16(value_in<BFloat>(a, half) - value_in<BFloat>(b, half)));
  };
  return difference(0) | difference(1) << 16;
}

std::byte* dynamic_shared() { return dynamic_shared_memory(); }

void prefetch(const void* global, unsigned bytes) {
  if (bytes % 16 != 0) fail_thread(cudaErrorMisalignedAddress, "a prefetch's size is not a multiple of 16");
  check_aligned(global, "a prefetch");
  check_global(global, 16, "a prefetch");
  check_global(static_cast<const char*>(global) + bytes - 16, 16, "a prefetch");
}

float power_of_two(float x) {
  const float power = std::exp2(x);
  return std::fpclassify(power) == FP_SUBNORMAL ? 0.0F : power;
}

void release_later_kernels() {}

void wait_for_earlier_kernels() { thread_state().overlapping = false; }

}  // namespace lamina::detail::gpu::ptx
