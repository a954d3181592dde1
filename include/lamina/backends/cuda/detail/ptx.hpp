#pragma once

#include <concepts>
#include <cstddef>

#include <cuda_runtime.h>

#include <lamina/core/dtype.hpp>

// The instructions that CUDA C++ has no plain name for. Without nvcc they are only declared, for an emulator to define.
// Below, g = lane / 4 and t = lane % 4, and a word holds two 16-bit values of neighbouring columns, the first in its
// low half.
namespace lamina::detail::gpu::ptx {

/// c += a b^T for a whole warp, with T = Half or BFloat.
///   a, 16 x 16: word i is row g + 8 (i % 2), from column 2t + 8 (i / 2)
///   b, 8 x 16:  word i is row g, from column 2t + 8 i
///   c, 16 x 8:  value i is row g + 8 (i / 2), column 2t + i % 2
template <class T>
__device__ void multiply_add(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1);

/// Four 8 x 8 matrices of 16-bit values from shared memory, for a whole warp. Lane 8i + r gives the address of row r of
/// matrix i, 16 aligned bytes. Word i is row g of matrix i from column 2t; or, transposed, column g from row 2t.
__device__ void load_matrices(unsigned (&words)[4], const void* row);
__device__ void load_matrices_transposed(unsigned (&words)[4], const void* row);

/// Starts copying 16 aligned bytes from global to shared memory. Unless `wanted`, it reads nothing and writes zeros.
__device__ void start_copy(void* shared, const void* global, bool wanted = true);

/// Makes a group, perhaps an empty one, of the copies that this thread has started since the last.
__device__ void commit_copies();

/// Waits until at most `Pending` of this thread's groups, the latest, are incomplete.
template <int Pending>
__device__ void await_copies();

/// a - b for two BF16 values in each word, rounded to the nearest.
__device__ unsigned subtract_bfloats(unsigned a, unsigned b);

/// The block's dynamic shared memory, aligned to 16 bytes.
__device__ std::byte* dynamic_shared();

/// From sm_90 on: asks for global memory to be brought into the L2 cache. The address and size are multiples of 16.
__device__ void prefetch(const void* global, unsigned bytes);

/// 2^x, to two units in the last place. A subnormal result becomes 0.
__device__ float power_of_two(float x);

/// From sm_90 on: lets the next kernel start, and waits until the earlier ones have ended.
__device__ void release_later_kernels();
__device__ void wait_for_earlier_kernels();

#ifdef __CUDACC__

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

template <class T>
__device__ void multiply_add(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  if constexpr (std::same_as<T, Half>) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else {
    static_assert(std::same_as<T, BFloat>);
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
}

__device__ __forceinline__ void load_matrices(unsigned (&words)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(shared_address(row))
               : "memory");
}

__device__ __forceinline__ void load_matrices_transposed(unsigned (&words)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(shared_address(row))
               : "memory");
}

__device__ __forceinline__ void start_copy(void* shared, const void* global, bool wanted) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)), "l"(global),
               "r"(wanted ? 16 : 0)
               : "memory");
}

__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Pending>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// As b * -1 + a, since sm_80 has no BF16 subtraction.
__device__ __forceinline__ unsigned subtract_bfloats(unsigned a, unsigned b) {
  unsigned difference = 0;
  asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(difference) : "r"(b), "r"(0xBF80BF80U), "r"(a));
  return difference;
}

__device__ __forceinline__ std::byte* dynamic_shared() {
  extern __shared__ uint4 lamina_dynamic_shared[];
  return reinterpret_cast<std::byte*>(lamina_dynamic_shared);
}

__device__ __forceinline__ void prefetch([[maybe_unused]] const void* global, [[maybe_unused]] unsigned bytes) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(global), "r"(bytes));
#endif
}

__device__ __forceinline__ float power_of_two(float x) {
  float power = 0.0F;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}

__device__ __forceinline__ void release_later_kernels() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ __forceinline__ void wait_for_earlier_kernels() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

#endif

}  // namespace lamina::detail::gpu::ptx
