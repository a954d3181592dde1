#pragma once

#include <cstdint>
#include <fstream>
#include <iterator>
#include <numeric>
#include <random>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <lamina/backends/cuda/backend.hpp>
#include <lamina/backends/cuda/detail/ptx.hpp>
#include <lamina/core/context.hpp>

// The instructions of detail/ptx.hpp alone. The same cases hold a GPU and the emulator's stand-ins to CuTe's layouts.
namespace lamina::test::instructions {

using namespace detail::gpu;
using detail::BFloat;
using detail::Half;

/// A line of the fixture: for each lane in turn, the places of its `per_lane` values.
inline std::vector<int> layout(const std::string& name, std::size_t per_lane) {
  std::ifstream file(LAMINA_FIXTURES_DIR "/tensor_core_layouts.txt");
  std::vector<int> places;
  for (std::string key, rest; file >> key && std::getline(file, rest);) {
    std::istringstream numbers(rest);
    if (key == name) places.assign(std::istream_iterator<int>(numbers), {});
  }
  REQUIRE(places.size() == kWarp * per_lane);
  return places;
}

template <class T>
DeviceTensor<T> on_device(const std::vector<T>& values) {
  DeviceTensor<T> tensor(1, std::ssize(values));
  DeviceMemory::copy_from_host(tensor.data(), values.data(), values.size() * sizeof(T));
  return tensor;
}

template <class T>
std::vector<T> on_host(Context<Cuda>& ctx, const DeviceTensor<T>& tensor) {
  std::vector<T> values(tensor.size());
  run(ctx.backend(), op::Download{}, std::as_writable_bytes(std::span(values)), tensor.data());
  return values;
}

template <class T>
__global__ void multiply_kernel(float* c, const T* a, const T* b) {
  Quad sums = load<4>(c + 4 * threadIdx.x);
  const auto left = load<4>(reinterpret_cast<const unsigned*>(a + 8 * threadIdx.x));
  const auto right = load<2>(reinterpret_cast<const unsigned*>(b + 4 * threadIdx.x));
  ptx::multiply_add<T>(sums.at, left.at, right.at[0], right.at[1]);
  store(c + 4 * threadIdx.x, sums);
}

/// Small whole numbers, whose products and sums are exact however the hardware rounds.
template <class T>
void check_product(const std::string& name, T (*narrowed)(float)) {
  std::mt19937 random(1);
  const auto matrix = [&](std::size_t size) {
    std::vector<float> values(size);
    for (float& value : values) value = static_cast<float>(random() % 201) - 100.0F;
    return values;
  };
  const auto by_lane = [&](const char* part, const std::vector<float>& values, auto convert) {
    std::vector<decltype(convert(0.0F))> held;
    for (const int place : layout(name + part, values.size() / kWarp)) held.push_back(convert(values[place]));
    return held;
  };
  const auto same = [](float value) { return value; };
  const std::vector<float> a = matrix(256), b = matrix(128);  // Column-major: 16 x 16, 8 x 16, and c 16 x 8.
  std::vector<float> c = matrix(128);

  Context<Cuda> ctx;
  const auto left = on_device(by_lane(".a", a, narrowed)), right = on_device(by_lane(".b", b, narrowed));
  const auto sums = on_device(by_lane(".c", c, same));
  ctx.backend().launch(multiply_kernel<T>, {1}, {kWarp}, sums.data(), left.data(), right.data());
  for (int at = 0; at < 128; ++at) {
    for (int k = 0; k < 16; ++k) c[at] += a[at % 16 + 16 * k] * b[at / 16 + 8 * k];
  }
  CHECK(on_host(ctx, sums) == by_lane(".c", c, same));
}

/// Each lane puts its 8 values in a row of its own, out of order, and names that row.
template <bool Transposed>
__global__ void load_matrices_kernel(std::uint16_t* values) {
  __shared__ Pack<std::uint16_t, 8> rows[3 * kWarp];
  auto* own = &rows[threadIdx.x * 11 % kWarp * 3];
  *own = load<8>(values + 8 * threadIdx.x);
  __syncthreads();
  Pack<unsigned, 4> words;
  Transposed ? ptx::load_matrices_transposed(words.at, own) : ptx::load_matrices(words.at, own);
  store(reinterpret_cast<unsigned*>(values + 8 * threadIdx.x), words);
}

/// Brings in a quad for each thread in two groups, the odd ones of the second as zeros, at the far end of dynamic
/// shared memory. Each thread then writes out its neighbour's.
template <class = void>
__global__ void copy_kernel(float* to, const float* from, int shared_bytes) {
  await_earlier_kernels();
  Quad* tile = reinterpret_cast<Quad*>(ptx::dynamic_shared() + shared_bytes) - 2 * kWarp;
  for (int at = thread_index(); at < 2 * kWarp; at += kWarp) {
    ptx::prefetch(from + 4 * at, 16);
    ptx::start_copy(tile + at, from + 4 * at, at < kWarp || at % 2 == 0);
    ptx::commit_copies();
  }
  for (int at = thread_index(); at < 2 * kWarp; at += kWarp) {
    at < kWarp ? ptx::await_copies<1>() : ptx::await_copies<0>();
    __syncthreads();
    store(to + 4 * (at ^ 1), tile[at ^ 1]);
  }
}

template <class = void>
__global__ void subtract_kernel(unsigned* words) {
  words[0] = ptx::subtract_bfloats(words[0], words[1]);
}

TEST_SUITE("instructions") {
  TEST_CASE("mma takes and gives its values where CuTe says") {
    check_product<Half>("f16", detail::to_half);
    check_product<BFloat>("bf16", detail::to_bfloat);
  }

  TEST_CASE("ldmatrix deals out its values as CuTe says") {
    for (const std::string name : {"plain", "transposed"}) {
      CAPTURE(name);
      const std::vector<int> from = layout(name + ".from", 8), to = layout(name + ".to", 8);
      Context<Cuda> ctx;
      const auto values = on_device(std::vector<std::uint16_t>(from.begin(), from.end()));
      ctx.backend().launch(name == "plain" ? load_matrices_kernel<false> : load_matrices_kernel<true>, {1}, {kWarp},
                           values.data());
      CHECK(on_host(ctx, values) == std::vector<std::uint16_t>(to.begin(), to.end()));
    }
  }

  TEST_CASE("cp.async copies or zeroes, in as much dynamic shared memory as the device allows") {
    std::vector<float> values(std::size_t{8} * kWarp);
    std::iota(values.begin(), values.end(), 1.0F);
    Context<Cuda> ctx;
    const auto from = on_device(values);
    for (std::size_t at = values.size() / 2; at < values.size(); ++at) values[at] *= at / 4 % 2 == 0 ? 1.0F : 0.0F;
    const auto copied = [&](Index bytes) {
      const auto to = on_device(std::vector(values.size(), -1.0F));
      ctx.backend().launch_early_with(bytes, copy_kernel<>, {1}, {kWarp}, to.data(), from.data(),
                                      static_cast<int>(bytes));
      return on_host(ctx, to);
    };
    CHECK(ctx.backend().shared_bytes_limit() > 48 << 10);
    CHECK(copied(1024) == values);
    CHECK(copied(ctx.backend().shared_bytes_limit()) == values);
    CHECK_THROWS_AS(copied(ctx.backend().shared_bytes_limit() + 16), ResourceError);
  }

  TEST_CASE("BF16 pairs are subtracted half by half, and a tie rounds to even") {
    const auto pair = [](float low, float high) {
      return unsigned{detail::to_bfloat(high).bits} << 16 | detail::to_bfloat(low).bits;
    };
    Context<Cuda> ctx;
    const auto words = on_device(std::vector{pair(131.0F, 260.0F), pair(136.0F, 1.0F)});
    ctx.backend().launch(subtract_kernel<>, {1}, {1}, words.data());
    CHECK(on_host(ctx, words)[0] == pair(-5.0F, 260.0F));
  }
}

}  // namespace lamina::test::instructions
