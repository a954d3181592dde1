#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <lamina/backends/cuda/detail/ptx.hpp>
#include <lamina/backends/cuda/detail/runtime.hpp>
#include <lamina/core/dtype.hpp>

#if defined(__NVCC__) && !defined(__CUDACC_RELAXED_CONSTEXPR__)
#error "lamina's kernels need nvcc's --expt-relaxed-constexpr, which the target lamina::cuda adds"
#endif

// What all kernels share. Each kernel is a template, since a plain __global__ function cannot be defined in a header.
namespace lamina::detail::gpu {

#ifdef __CUDA_ARCH__
constexpr int kArchitecture = __CUDA_ARCH__;
#else
constexpr int kArchitecture = 0;
#endif

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = ~0U;

__device__ __forceinline__ int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int thread_count() { return static_cast<int>(blockDim.x); }
__device__ __forceinline__ int block_index() { return static_cast<int>(blockIdx.x); }
__device__ __forceinline__ int lane_index() { return static_cast<int>(threadIdx.x % kWarp); }
__device__ __forceinline__ int warp_index() { return static_cast<int>(threadIdx.x / kWarp); }
__device__ __forceinline__ int warp_count() { return static_cast<int>(blockDim.x / kWarp); }

/// From sm_90 on, a kernel starts while earlier ones still run, and here waits for them. Every kernel must call this,
/// and before it may write nothing and read only what no kernel writes: matrices and segment tables.
/// Other memory must never be read through __ldg or __restrict__, which let the compiler move a load ahead of the wait.
__device__ __forceinline__ void await_earlier_kernels() {
  ptx::release_later_kernels();
  ptx::wait_for_earlier_kernels();
}

/// A view as a kernel takes it; null if it is empty.
template <class T>
struct Rows {
  T* data = nullptr;
  Index stride = 0;

  __device__ __forceinline__ T* operator[](Index row) const { return data + row * stride; }
};

template <class T>
Rows<T> rows_of(const DeviceView<T>& view) {
  return {view.empty() ? nullptr : view.data(), view.stride()};
}

/// Whether every row is made of whole, aligned runs of four floats.
bool in_quads(const auto&... views) {
  const auto fits = [](Input view) {
    return view.empty() || (reinterpret_cast<std::uintptr_t>(view.data()) % 16 == 0 && view.cols() % 4 == 0 &&
                            (view.rows() == 1 || view.stride() % 4 == 0));
  };
  return (fits(views) && ...);
}

/// Whole warps for `items`, up to `most` threads.
inline Index threads_for(Index items, Index most) { return std::clamp<Index>(round_up(items, kWarp), kWarp, most); }

/// N values that move as one access.
template <class T, int N>
struct alignas(sizeof(T) * N) Pack {
  T at[N];
};

template <int N, class T>
__device__ __forceinline__ Pack<T, N> load(const T* from) {
  return *reinterpret_cast<const Pack<T, N>*>(from);
}

template <int N, class T>
__device__ __forceinline__ void store(T* to, const Pack<T, N>& values) {
  *reinterpret_cast<Pack<T, N>*>(to) = values;
}

using Quad = Pack<float, 4>;

/// Where a run of four values starts in a row, and where that row ends.
struct QuadSource {
  const float* row;
  int col;
  int cols;
};

/// Fills x[i] from `source_of(i)`, with zeros past the end of the row. `whole` says that the rows are made of aligned
/// runs of four. No branch parts the loads, so they are all in flight together.
template <int N, class SourceOf>
__device__ __forceinline__ void load_quads(Quad (&x)[N], bool whole, SourceOf source_of) {
  if (whole) {
#pragma unroll
    for (int at = 0; at < N; ++at) {
      const QuadSource from = source_of(at);
      x[at] = from.col < from.cols ? load<4>(from.row + from.col) : Quad{};
    }
    return;
  }
#pragma unroll
  for (int at = 0; at < 4 * N; ++at) {
    const QuadSource from = source_of(at / 4);
    x[at / 4].at[at % 4] = from.col + at % 4 < from.cols ? from.row[from.col + at % 4] : 0.0F;
  }
}

/// Has values brought into the L2 cache, unless they are absent or misaligned. That reads nothing that could be stale,
/// so it may precede await_earlier_kernels().
template <class T>
__device__ __forceinline__ void prefetch(const T* values, Index count) {
  const Index bytes = count * Index{sizeof(T)} / 16 * 16;
  if (values == nullptr || bytes <= 0 || reinterpret_cast<std::uintptr_t>(values) % 16 != 0) return;
  ptx::prefetch(values, static_cast<unsigned>(bytes));
}

/// Elements of T in a 32-bit word.
template <class T>
inline constexpr int kPerWord = 4 / static_cast<int>(sizeof(T));

__device__ __forceinline__ float widen(float value) { return value; }
__device__ __forceinline__ float widen(Half value) { return __half2float(__ushort_as_half(value.bits)); }
__device__ __forceinline__ float widen(BFloat value) { return __uint_as_float(unsigned{value.bits} << 16); }

/// Element `index` of an array of T that is held as words.
template <class T>
__device__ __forceinline__ float widen_at(const unsigned* words, int index) {
  const unsigned word = words[index / kPerWord<T>];
  if constexpr (std::same_as<T, float>) {
    return __uint_as_float(word);
  } else if constexpr (std::same_as<T, BFloat>) {
    return __uint_as_float(index % 2 == 0 ? word << 16 : word & 0xFFFF0000U);
  } else {
    return widen(Half{static_cast<std::uint16_t>(index % 2 == 0 ? word : word >> 16)});
  }
}

/// Rounds to the nearest; F16 is clamped to its finite range, and an infinity becomes NaN, so that it shows.
template <class T>
__device__ __forceinline__ T narrow(float value) {
  if constexpr (std::same_as<T, float>) {
    return value;
  } else if constexpr (std::same_as<T, BFloat>) {
    return {__bfloat16_as_ushort(__float2bfloat16(value))};
  } else {
    return {
        __half_as_ushort(__float2half(fabsf(value) > kMaxHalf ? copysignf(kMaxHalf, value) + 0.0F * value : value))};
  }
}

template <class T, int N>
__device__ __forceinline__ Pack<T, N> narrow_all(const Pack<float, N>& values) {
  Pack<T, N> narrowed;
#pragma unroll
  for (int at = 0; at < N; ++at) narrowed.at[at] = narrow<T>(values.at[at]);
  return narrowed;
}

/// Reads 16 bytes of weights, which should not push activations out of the caches.
__device__ __forceinline__ void stream_in(unsigned* words, const uint4* from) {
  const uint4 loaded = __ldcs(from);
  words[0] = loaded.x;
  words[1] = loaded.y;
  words[2] = loaded.z;
  words[3] = loaded.w;
}

/// Two values that are summed side by side.
struct Pair {
  float first;
  float second;

  __device__ __forceinline__ Pair operator+(Pair other) const { return {first + other.first, second + other.second}; }
};

template <class T>
__device__ __forceinline__ T from_lane_at(int distance, T value) {
  if constexpr (std::same_as<T, Pair>) {
    return {from_lane_at(distance, value.first), from_lane_at(distance, value.second)};
  } else {
    return __shfl_xor_sync(kAllLanes, value, distance);
  }
}

struct Sum {
  template <class T>
  __device__ __forceinline__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Largest {
  template <class T>
  __device__ __forceinline__ T operator()(T a, T b) const {
    return a > b ? a : b;
  }
  __device__ __forceinline__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

/// Joins the values of each run of `Lanes` lanes, and gives all of them the result.
template <int Lanes = kWarp, class T, class Join>
__device__ __forceinline__ T join_lanes(T value, Join join) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    value = join(value, from_lane_at(distance, value));
  }
  return value;
}

/// The same for a block of whole warps. `neutral` changes nothing when joined.
template <class T, class Join>
__device__ __forceinline__ T join_block(T value, Join join, T neutral = T{}) {
  __shared__ T of_warp[kWarp];
  value = join_lanes(value, join);
  if (warp_count() == 1) return value;
  if (lane_index() == 0) of_warp[warp_index()] = value;
  __syncthreads();
  value = lane_index() < warp_count() ? of_warp[lane_index()] : neutral;
  __syncthreads();
  return join_lanes(value, join);
}

}  // namespace lamina::detail::gpu
