#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include <lamina/backends/cpu.hpp>
#include <lamina/bench/timing.hpp>

namespace lamina {
namespace detail::cpu {

/// Does nothing but read `size` floats, as `Streams` runs at once.
template <int Streams>
float read_streams(const float* data, Index size) {
  constexpr Index line = kCacheLine / sizeof(float);
  const Index length = size / Streams;
  Floats sums[Streams];
  LAMINA_UNROLL
  for (Floats& sum : sums) sum = Floats(0.0F);
  for (Index at = 0; at + line <= length; at += line) {
    LAMINA_UNROLL
    for (int stream = 0; stream < Streams; ++stream) {
      prefetch(data + stream * length + at, kReadAhead);
      sums[stream] += load(data + stream * length + at);
    }
  }
  LAMINA_UNROLL
  for (int stream = 1; stream < Streams; ++stream) sums[0] += sums[stream];
  return sum_of(sums[0]);
}

inline constexpr int kChains = 2 * kTileRows;

/// Does nothing but `rounds` multiply-adds on each of kChains independent vectors.
inline float multiply_add_chains(const float* seeds, Index rounds) {
  const Floats factor = load(seeds) * Floats(0.5F);
  const Floats shift = load(seeds + kLanes);
  Floats chains[kChains];
  LAMINA_UNROLL
  for (int at = 0; at < kChains; ++at) chains[at] = load(seeds + at);
  for (Index round = 0; round < rounds; ++round) {
    LAMINA_UNROLL
    for (Floats& chain : chains) chain = fma(chain, factor, shift);
  }
  LAMINA_UNROLL
  for (int at = 1; at < kChains; ++at) chains[0] += chains[at];
  return sum_of(chains[0]);
}

}  // namespace detail::cpu

namespace bench {

/// The best of several tries, on the context's threads: reading `bytes` of random data from huge pages, in 1 to 8
/// streams a thread, and float32 multiply-adds that touch no memory.
inline Limits measure_limits(Context<Cpu>& ctx, Index bytes = Index{1} << 29) {
  using namespace detail::cpu;
  ThreadPool& threads = ctx.backend().threads();
  const Index tasks = 8 * threads.size();
  // An odd number of lines a stream, so that the streams use different cache sets.
  const Tensor<Cpu> data(tasks, (bytes / 4 / tasks / 128 | 1) * 128);
  ctx(op::Copy{}, data, ctx.upload(random_values(data.cols()), data.cols()).broadcast(tasks));
  std::atomic<float> sink = 0.0F;
  const auto rate = [&](double amount, auto task) {
    const auto job = [&] { threads.run(tasks, [&](Index index, int) { sink = task(data.row(index).data()); }); };
    double best = HUGE_VAL;
    for (int round = 0; round < 5; ++round) best = std::min(best, seconds(job));
    return amount * static_cast<double>(tasks) / best;
  };
  Limits limits;
  for (const auto read : {read_streams<1>, read_streams<2>, read_streams<4>, read_streams<8>}) {
    const double speed =
        rate(4.0 * static_cast<double>(data.cols()), [&](const float* row) { return read(row, data.cols()); });
    limits.bytes_per_s = std::max(limits.bytes_per_s, speed);
  }
  constexpr Index rounds = 2'000'000;
  limits.flops_per_s =
      rate(2.0 * rounds * kChains * kLanes, [](const float* row) { return multiply_add_chains(row, rounds); });
  return limits;
}

}  // namespace bench
}  // namespace lamina
