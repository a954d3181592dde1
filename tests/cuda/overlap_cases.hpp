#pragma once

#include <algorithm>
#include <vector>

#include "ops/table.hpp"

// What kernels that start early take for granted. Only a GPU of sm_90 or later can fail these by a race.
namespace lamina::test::overlap {

using namespace detail::gpu;

#ifdef __NVCC__
inline constexpr int kRounds = 20'000;
#else
inline constexpr int kRounds = 12;
#endif

/// Reads a table before the wait, as kernels read the segment table, and counts for each thread the rounds in which it
/// was not the one just uploaded. A thread has two cells: the rounds so far, and that count.
template <class = void>
__global__ void read_table_kernel(const float* table, float* cells) {
  const float seen = *static_cast<const volatile float*>(table + thread_index());
  await_earlier_kernels();
  float* own = cells + 2 * (block_index() * thread_count() + thread_index());
  own[1] += seen == own[0] ? 0.0F : 1.0F;
  own[0] += 1.0F;
}

TEST_CASE("a table that a copy has just written can be read before the wait, in a tight loop") {
  for (const bool replayed : {false, true}) {
    for (const int kernels_between : {0, 1, 3}) {
      CAPTURE(replayed);
      CAPTURE(kernels_between);
      Context<Cuda> ctx;
      const Index blocks = ctx.backend().multiprocessors();
      const Tensor<Cuda> table = ctx.tensor(1, kWarp), other = ctx.tensor(1, 1024);
      const Tensor<Cuda> cells = ctx.upload(std::vector<float>(blocks * kWarp * 2), 2);
      const auto step = [&] {
        for (int kernel = 0; kernel < kernels_between; ++kernel) ctx(op::Fill{}, other);
        ctx.backend().launch_early(read_table_kernel<>, {blocks}, {kWarp}, table.data(), cells.data());
      };
      Recording recording;
      for (int round = 0; round < kRounds; ++round) {
        ctx.write(table, std::vector(kWarp, static_cast<float>(round)));
        replayed ? ctx.replay(recording, step) : step();
      }
      const std::vector<float> counts = ctx.download(cells);
      CHECK(std::ranges::count(counts, static_cast<float>(kRounds)) == blocks * kWarp);
      CHECK(std::ranges::count(counts, 0.0F) == blocks * kWarp);
    }
  }
}

}  // namespace lamina::test::overlap
