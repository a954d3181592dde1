#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>

#include <lamina/backends/cpu.hpp>
#include <lamina/bench/timing.hpp>

namespace lamina::bench {

/// The best of several tries, on the context's threads: reading `bytes` of random data from huge pages, in 1 to 8
/// streams a thread, and multiply-adds of floats and of bytes that touch no memory.
inline Limits measure_limits(Context<Cpu>& ctx, Index bytes = Index{1} << 29) {
  ThreadPool& threads = ctx.backend().threads();
  const Index tasks = 8 * threads.size();
  // An odd number of lines a stream, so that the streams use different cache sets.
  const Tensor<Cpu> data(tasks, (bytes / 4 / tasks / 128 | 1) * 128);
  ctx(op::Copy{}, data, ctx.upload(random_values(data.cols()), data.cols()).broadcast(tasks));
  // `task(row)` returns the amount of its work.
  const auto rate = [&](auto task) {
    double best = 0.0;
    for (int round = 0; round < 5; ++round) {
      std::atomic<Index> amount = 0;
      const double time =
          seconds([&] { threads.run(tasks, [&](Index at, int) { amount += task(data.row(at).data()); }); });
      best = std::max(best, static_cast<double>(amount) / time);
    }
    return best;
  };
  Limits limits;
  std::atomic<float> sink = 0.0F;
  for (const int streams : {1, 2, 4, 8}) {
    const auto read = [&](const float* row) {
      sink = detail::cpu::read_streams(row, data.cols(), streams);
      return 4 * data.cols();
    };
    limits.bytes_per_s = std::max(limits.bytes_per_s, rate(read));
  }
  limits.flops_per_s = rate([](float* row) { return detail::cpu::multiply_add_chains(row, 2'000'000); });
  limits.integer_ops_per_s = rate([](float* row) { return detail::cpu::byte_dot_chains(row, 1'000'000); });
  return limits;
}

}  // namespace lamina::bench
