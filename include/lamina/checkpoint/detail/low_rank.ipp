#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include <lamina/checkpoint/detail/low_rank.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/wide_vectors.hpp>

namespace lamina::detail {

LAMINA_BODY PairSize pair_size(const LoraConfig& config, const std::string& module, PatternLookup lookup) {
  const auto value = [&](const LoraConfig::Patterns& patterns, double fallback) {
    if (patterns.empty()) return fallback;
    if (lookup == nullptr) {
      throw ConfigError("an adapter with rank_pattern or alpha_pattern needs a model whose projections are LoRALinear");
    }
    return lookup(patterns, module, fallback);
  };
  const double rank = value(config.rank_patterns, static_cast<double>(config.rank));
  const double alpha = value(config.alpha_patterns, config.alpha);
  return {static_cast<Index>(rank), static_cast<float>(alpha / (config.rank_stabilized ? std::sqrt(rank) : rank))};
}

/// Scales the lines of a row-major matrix to the given lengths. `line_of(row, col)` picks rows or columns.
inline void set_lengths(std::span<float> values, Index cols, const std::vector<float>& lengths, auto line_of) {
  if (lengths.empty()) return;
  const auto each = [&](auto action) {
    for (Index row = 0; row < std::ssize(values) / cols; ++row) {
      for (Index col = 0; col < cols; ++col) action(values[row * cols + col], line_of(row, col));
    }
  };
  std::vector<double> factors(lengths.size());
  each([&](double value, Index line) { factors[line] += value * value; });
  for (std::size_t line = 0; line < factors.size(); ++line) {
    if (factors[line] > 0) factors[line] = lengths[line] / std::sqrt(factors[line]);
  }
  each([&](float& value, Index line) { value *= static_cast<float>(factors[line]); });
}

LAMINA_BODY StoredTensor LowRankUpdate::added_to(const StoredTensor& dense, ThreadPool& threads) const {
  constexpr Index run = 64;
  const Index rows = dense.shape()[0];
  const Index cols = dense.shape()[1];
  const Index rank = std::ssize(down) / cols;
  std::vector<float> padded = down;  // The last run of a row reads past its end.
  padded.resize(padded.size() + run);
  const auto merge_row = [&](Index row, float* out) {
    dense.read(row * cols, {out, static_cast<std::size_t>(cols)});
    with_wide_vectors([&] {
      LAMINA_UNFUSED
      for (Index col = 0; col < cols; col += run) {
        std::array<float, run> sum{};
        for (Index r = 0; r < rank; ++r) {
          for (Index at = 0; at < run; ++at) sum[at] += up[row * rank + r] * padded[r * cols + col + at];
        }
        for (Index at = 0; at < std::min(run, cols - col); ++at) out[col + at] += scale * sum[at];
      }
    });
  };
  StoredTensor merged({DType::f32, dense.shape()}, [&](std::span<std::byte> bytes) {
    const std::span values(reinterpret_cast<float*>(bytes.data()), static_cast<std::size_t>(dense.size()));
    threads.run(ceil_div(rows, run), [&](Index task, int /*thread*/) {
      for (Index row = task * run; row < std::min(rows, (task + 1) * run); ++row) merge_row(row, &values[row * cols]);
    });
    set_lengths(values, cols, row_lengths, [](Index row, Index /*col*/) { return row; });
    set_lengths(values, cols, column_lengths, [](Index /*row*/, Index col) { return col; });
  });
  dense.release();
  return merged;
}

}  // namespace lamina::detail
