#pragma once

#include <string>
#include <vector>

#include <lamina/checkpoint/lora_config.hpp>
#include <lamina/core/stored_tensor.hpp>
#include <lamina/core/thread_pool.hpp>

namespace lamina::detail {

/// The value of the first pattern that matches the end of a module's name, or else `fallback`.
using PatternLookup = double (*)(const LoraConfig::Patterns& patterns, const std::string& module, double fallback);

/// What an adapter's config says of one module's pair.
struct PairSize {
  Index rank;
  float scale;
};

/// `lookup` may be null if the config has no patterns.
PairSize pair_size(const LoraConfig& config, const std::string& module, PatternLookup lookup);

/// A change of low rank to a matrix of [rows, cols].
struct LowRankUpdate {
  std::vector<float> up;    ///< [rows, rank]
  std::vector<float> down;  ///< [rank, cols]
  float scale = 1.0F;
  std::vector<float> row_lengths;     ///< DoRA on a projection: each row of the sum is scaled to its length here.
  std::vector<float> column_lengths;  ///< DoRA on an embedding table: the same for each column.

  /// dense + scale up down, in float32.
  StoredTensor added_to(const StoredTensor& dense, ThreadPool& threads) const;
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/low_rank.ipp>
#endif
