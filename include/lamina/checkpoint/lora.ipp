#pragma once

#include <algorithm>
#include <array>
#include <regex>
#include <vector>

#include <lamina/checkpoint/lora.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/wide_vectors.hpp>

namespace lamina::detail {

template <class Text>
double pattern_value(const LoraConfig::Patterns& patterns, const Text& module, double fallback) {
  for (const auto& [pattern, value] : patterns) {
    try {
      if (pattern.size() > 1000) throw std::regex_error(std::regex_constants::error_complexity);
      if (std::regex_match(module, std::basic_regex<typename Text::value_type>("(.*\\.)?(" + pattern + ")")))
        return value;
    } catch (const std::regex_error& error) {
      throw ConfigError("the adapter's pattern \"", pattern.substr(0, 80), "\" cannot be used: ", error.what());
    }
  }
  return fallback;
}

LAMINA_BODY StoredTensor LoraWeights::merged_into(const StoredTensor& dense, ThreadPool& threads) const {
  constexpr Index run = 64;
  const Index rank = a.info().shape[0];
  const Index in = dense.shape()[1];
  std::vector<float> down = a.read().floats();
  down.resize(down.size() + run);
  const std::vector<float> up = b.read().floats();
  const auto merge_row = [&](Index row, float* out) {
    dense.read(row * in, {out, static_cast<std::size_t>(in)});
    with_wide_vectors([&] {
      for (Index col = 0; col < in; col += run) {
        std::array<float, run> sum{};
        for (Index r = 0; r < rank; ++r) {
          for (Index at = 0; at < run; ++at) sum[at] += up[row * rank + r] * down[r * in + col + at];
        }
        for (Index at = 0; at < std::min(run, in - col); ++at) out[col + at] += scale * sum[at];
      }
    });
  };
  StoredTensor merged({DType::f32, dense.shape()}, [&](std::span<std::byte> bytes) {
    threads.run(ceil_div(dense.shape()[0], run), [&](Index task, int /*thread*/) {
      for (Index row = task * run; row < std::min(dense.shape()[0], (task + 1) * run); ++row) {
        merge_row(row, reinterpret_cast<float*>(bytes.data()) + row * in);
      }
    });
  });
  dense.release();
  return merged;
}

}  // namespace lamina::detail
