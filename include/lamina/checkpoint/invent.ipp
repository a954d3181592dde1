#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include <lamina/checkpoint/invent.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/random.hpp>
#include <lamina/core/detail/wide_vectors.hpp>

namespace lamina::detail {

/// Hashes a counter with 32-bit arithmetic, which vectorises: a model's billions of values take seconds.
inline std::uint32_t scramble(std::uint32_t x) {
  x = (x ^ x >> 16) * 0x7FEB352DU;
  x = (x ^ x >> 15) * 0x846CA68BU;
  return x ^ x >> 16;
}

/// Floats are the sum of four uniform bytes, which is close to normal.
template <class T>
void invent_run(std::uint32_t counter, const WeightSpec& spec, Index first, std::span<std::byte> out) {
  const float mean = spec.mean;
  const float step = spec.deviation / 147.8F;
  std::array<T, 64> block;
  for (std::size_t done = 0; done < out.size(); done += sizeof(block), counter += block.size()) {
    for (std::uint32_t at = 0; at < block.size(); ++at) {
      const std::uint32_t bits = scramble(counter + at);
      const auto sum = static_cast<std::int32_t>((bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24));
      const float value = mean + step * static_cast<float>(sum - 510);
      if constexpr (std::same_as<T, std::int32_t>) block[at] = spec.word ? spec.word(first++) : static_cast<T>(bits);
      if constexpr (std::same_as<T, float>) block[at] = value;
      if constexpr (std::same_as<T, Half>) block[at] = to_half(value);
      if constexpr (std::same_as<T, BFloat>) block[at] = to_bfloat(value);
    }
    std::memcpy(out.data() + done, block.data(), std::min(sizeof(block), out.size() - done));
  }
}

LAMINA_BODY StoredTensor invent(std::uint64_t seed, std::string_view key, const TensorInfo& info,
                                const WeightSpec& spec, ThreadPool& threads) {
  constexpr Index run_bytes = Index{1} << 21;
  for (const char letter : key) seed = Random(seed + static_cast<unsigned char>(letter)).bits();
  return {info, [&](std::span<std::byte> bytes) {
            threads.run(ceil_div(std::ssize(bytes), run_bytes), [&](Index run, int /*thread*/) {
              const auto part =
                  bytes.subspan(run * run_bytes, std::min(run_bytes, std::ssize(bytes) - run * run_bytes));
              const auto counter = static_cast<std::uint32_t>(Random(seed + run).bits());
              with_wide_vectors([&] {
                if (spec.integers) return invent_run<std::int32_t>(counter, spec, run * run_bytes / 4, part);
                visit_weight_type(info.dtype, [&]<class T>(T) { invent_run<T>(counter, spec, 0, part); });
              });
            });
          }};
}

}  // namespace lamina::detail
