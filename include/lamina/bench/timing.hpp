#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <vector>

#include <lamina/core/context.hpp>
#include <lamina/core/detail/random.hpp>

namespace lamina::bench {

/// The seconds that `work` takes on the host.
double seconds(auto work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The seconds that a backend takes to finish `work`, by its own clock (`backend.seconds(work)`) if it has one.
template <Backend B>
double seconds(Context<B>& ctx, auto work) {
  ctx.synchronize();
  if constexpr (requires { ctx.backend().seconds(work); }) {
    return ctx.backend().seconds(work);
  } else {
    return seconds([&] {
      work();
      ctx.synchronize();
    });
  }
}

/// The least sample that `fraction` of them do not exceed; 0.5 is the median.
inline double quantile(std::vector<double> samples, double fraction) {
  if (samples.empty()) throw InputError("there are no samples to take a quantile of");
  std::ranges::sort(samples);
  const auto rank = static_cast<Index>(std::ceil(fraction * static_cast<double>(samples.size())));
  return samples[std::clamp<Index>(rank, 1, std::ssize(samples)) - 1];
}

/// Uniform in [-1, 1).
inline std::vector<float> random_values(Index count, std::uint64_t seed = 0) {
  detail::Random random(seed);
  std::vector<float> values(count);
  for (float& value : values) value = 2.0F * random.uniform() - 1.0F;
  return values;
}

/// What the machine can do at most; 0 where it was not measured.
struct Limits {
  double bytes_per_s = 0.0;
  double flops_per_s = 0.0;        ///< In float32.
  double integer_ops_per_s = 0.0;  ///< Multiplications of bytes and their additions, with nothing rescaled.
};

/// For any backend: the bytes that a large copy reads and writes. cpu_limits.hpp has the overload for Cpu.
template <Backend B>
Limits measure_limits(Context<B>& ctx, Index bytes = Index{1} << 29) {
  const Tensor<B> from(64, bytes / 512);
  const Tensor<B> to(from.rows(), from.cols());
  ctx(op::Copy{}, from, ctx.upload(random_values(from.cols()), from.cols()).broadcast(from.rows()));
  double best = HUGE_VAL;
  for (int round = 0; round < 5; ++round) best = std::min(best, seconds(ctx, [&] { ctx(op::Copy{}, to, from); }));
  return {.bytes_per_s = 8.0 * static_cast<double>(from.size()) / best};
}

}  // namespace lamina::bench
