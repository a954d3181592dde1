// Correct kernels give the answers that CUDA documents.
#include <numeric>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "fixture.hpp"

namespace lamina::emulator::test {
namespace {

__device__ __forceinline__ float block_sum(float value) {
  __shared__ float partial[32];
#pragma unroll
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
  if (threadIdx.x % warpSize == 0) partial[threadIdx.x / warpSize] = value;
  __syncthreads();
  float sum = 0;
  for (unsigned warp = 0; warp < blockDim.x / warpSize; ++warp) sum += partial[warp];
  return sum;
}

template <int threads>
__global__ void __launch_bounds__(threads) total(const float4* __restrict__ in, float* out) {
  const float4 v = __ldg(in + blockIdx.x * threads + threadIdx.x);
  const float sum = block_sum(v.x + v.y + v.z + v.w);
  if (threadIdx.x == 0) atomicAdd(out, sum);
}

TEST_CASE("a reduction with shuffles, a barrier and atomics is right in both orders") {
  for (const bool reverse : {false, true}) {
    const Session session({.reverse = reverse});
    std::vector<float> values(4096);
    std::iota(values.begin(), values.end(), 0.0F);
    const Buffer<float> in(values), out(std::vector{0.0F});
    const auto* vectors = reinterpret_cast<const float4*>(in + 0);
    ok(start({16, 64}, total<64>, vectors, out));
    ok(start({1, 1024}, total<1024>, vectors, out));
    CHECK(out.read()[0] == 4095.0F * 4096);
  }
}

__global__ void sign_in(unsigned* count, unsigned* order) {
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  order[atomicInc(count, ~0U)] = block * blockDim.x * blockDim.y * blockDim.z + thread;
  __threadfence();
}

TEST_CASE("every thread of a three-dimensional grid runs once, in the order asked for") {
  for (const bool reverse : {false, true}) {
    const Session session({.reverse = reverse});
    std::vector<unsigned> expected(24 * 105);
    const Buffer<unsigned> count(std::vector{0U}), order(expected.size());
    ok(start({{2, 3, 4}, {7, 5, 3}}, sign_in, count, order));
    std::iota(expected.begin(), expected.end(), 0U);
    CHECK(order.read() == (reverse ? std::vector(expected.rbegin(), expected.rend()) : expected));
  }
}

__global__ void trade(int* out) {
  const int lane = static_cast<int>(threadIdx.x);
  int* row = out + lane * 10;
  row[0] = __shfl_sync(~0U, lane, 11, 8);
  row[1] = __shfl_up_sync(~0U, lane, 3, 16);
  row[2] = static_cast<int>(__shfl_down_sync(~0U, double(lane), 3, 16));
  row[3] = __shfl_xor_sync(~0U, lane, 8, 8);
  row[4] = static_cast<int>(__ballot_sync(~0U, lane == 1 || lane == 4));
  row[5] = __shfl_xor_sync(lane < 16 ? 0xffffU : 0xffff0000U, lane, 1);
  row[6] = __syncthreads_count(lane < 5);
  row[7] = __any_sync(~0U, lane == 9) + 2 * __all_sync(~0U, lane != 9);
  row[8] = __syncthreads_or(lane == 9) + 2 * __syncthreads_and(lane != 9);
  __syncwarp();
  row[9] = lane < 16 ? __shfl_down_sync(0xffffU, lane, 2) : 0;
}

TEST_CASE("shuffles and votes respect widths and masks") {
  const Session session;
  const Buffer<int> out(320);
  ok(start({1, 32}, trade, out));
  const std::vector<int> rows = out.read();
  const auto row = [&](int lane) { return std::vector(rows.begin() + lane * 10, rows.begin() + lane * 10 + 10); };
  CHECK(row(2) == std::vector{3, 2, 5, 2, 18, 3, 5, 1, 1, 4});
  CHECK(row(14) == std::vector{11, 11, 14, 6, 18, 15, 5, 1, 1, -1});
  CHECK(row(17) == std::vector{19, 17, 20, 17, 18, 16, 5, 1, 1, 0});
}

__global__ void compute(unsigned* bits, float* reals) {
  *bits++ = __byte_perm(0x33221100, 0x77665544, 0x7250);
  *bits++ = __dp4a(0x01ff0280, 0x02030401, 100);
  *bits++ = __dp4a(0x01ff0280U, 0x02030401U, 100U);
  *bits++ = __funnelshift_r(0x89abcdef, 0x01234567, 40);
  *bits++ = __funnelshift_l(0x89abcdef, 0x01234567, 8);
  *bits++ = __popc(0xf0f1) + 100 * __ffs(8) + 1000 * __clz(1);
  *bits++ = __float_as_uint(__int_as_float(0x3f800000) * 2);
  *bits++ = __float2int_rn(2.5F) + min(-1, 3) + max(4U, 5U);
  *bits = 5;
  atomicMax(bits, 9U);
  atomicCAS(bits, 8U, 0U);
  atomicCAS(bits, 9U, 12U);
  atomicOr(bits, 1U);

  *reals++ = rsqrtf(4.0F) + __expf(0.0F) + erff(0.0F);
  *reals++ = __fdividef(1.0F, 4.0F) + max(NAN, 1.0F);
  *reals++ = __fdividef(0x1p127F, 0x1p127F);
  *reals++ = __half2float(__float2half(2049.0F)) + __bfloat162float(__float2bfloat16(257.0F));
  sincosf(0.0F, reals, reals + 1);
}

TEST_CASE("intrinsics") {
  const Session session;
  const Buffer<unsigned> bits(9);
  const Buffer<float> reals(6);
  ok(start({1, 1}, compute, bits, reals));
  CHECK(bits.read() == std::vector<unsigned>{0x77225500, ~20U, 1003, 0x6789abcd, 0x23456789, 31409, 0x40000000, 6, 13});
  CHECK(reals.read() == std::vector<float>{1.5, 1.25, 0, 2304, 0, 1});
}

TEST_CASE("a launch beyond the limits is refused, and the error is reported once") {
  const Session session;
  const Grid bad[] = {{0, 1}, {1, 0}, {1, 1025}, {1, {32, 33}}, {1, {1, 1, 65}}, {{1, 65536}, 1}};
  for (const Grid& grid : bad) {
    CHECK(start(grid, add_to_each<int>, nullptr, 1) == cudaErrorInvalidConfiguration);
    CHECK(cudaGetLastError() == cudaErrorInvalidConfiguration);
    CHECK(cudaGetLastError() == cudaSuccess);
  }
  CHECK(counters().launches == 0);
}

}  // namespace
}  // namespace lamina::emulator::test
