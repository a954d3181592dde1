#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include <lamina/core/function_ref.hpp>
#include <lamina/core/thread_pool.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

/// The codes, scales and zero points of 64 consecutive outputs. Outputs past the matrix's last are all zero.
struct CodeTile {
  static constexpr Index kOutputs = 64;

  Index first_output = 0;
  std::vector<std::uint8_t> codes;  ///< [cols, 64]
  std::vector<float> scales;        ///< [groups, 64]
  std::vector<std::uint8_t> zeros;  ///< [groups, 64]
};

/// A [rows, cols] matrix of integers, W[n, k] = scale[g, n] * (code[k, n] - zero[g, n]) with g = group_of_col[k],
/// on its way from a file or a quantiser to a backend's own layout. It comes a tile at a time, to bound memory.
struct GroupedWeights {
  Index rows = 0;
  int bits = 0;  ///< 2, 3, 4 or 8.
  Index groups = 0;
  std::vector<std::int32_t> group_of_col;
  bool half_scales = false;             ///< Every scale is exactly an F16 value.
  std::optional<int> shared_zero;       ///< The zero point, if all are the same.
  std::function<void(CodeTile&)> fill;  ///< Fills the tile at its first_output; called from several threads.

  Index cols() const { return std::ssize(group_of_col); }

  void for_each_tile(ThreadPool& threads, FunctionRef<void(const CodeTile&)> visit) const {
    std::vector<CodeTile> tiles(threads.size());
    threads.run(detail::ceil_div(rows, CodeTile::kOutputs), [&](Index index, int thread) {
      CodeTile& tile = tiles[thread];
      tile.first_output = index * CodeTile::kOutputs;
      if (tile.codes.empty() || tile.first_output + CodeTile::kOutputs > rows) {
        tile.codes.assign(cols() * CodeTile::kOutputs, 0);
        tile.scales.assign(groups * CodeTile::kOutputs, 0.0F);
        tile.zeros.assign(groups * CodeTile::kOutputs, 0);
      }
      fill(tile);
      visit(tile);
    });
  }
};

namespace detail {

/// The columns sorted by group, each group padded to whole blocks, so that a block has one scale an output.
struct GroupPlan {
  static constexpr Index kBlock = 32;
  static constexpr std::int32_t kPadding = -1;

  std::vector<std::int32_t> source_col;   ///< For each packed column, its column in the matrix, or kPadding.
  std::vector<std::int32_t> first_block;  ///< For each group, and one more for the end.
  bool in_order = true;                   ///< No column has moved, though the last block may be padded.

  GroupPlan() = default;
  explicit GroupPlan(const GroupedWeights& weights) : first_block(weights.groups + 1) {
    std::vector<Index> members(weights.groups);
    for (const std::int32_t group : weights.group_of_col) ++members[group];
    for (Index group = 0; group < weights.groups; ++group) {
      first_block[group + 1] = first_block[group] + static_cast<std::int32_t>(ceil_div(members[group], kBlock));
    }
    source_col.assign(blocks() * kBlock, kPadding);
    std::fill(members.begin(), members.end(), 0);
    for (std::int32_t col = 0; col < weights.cols(); ++col) {
      const std::int32_t group = weights.group_of_col[col];
      const Index packed = first_block[group] * kBlock + members[group]++;
      source_col[packed] = col;
      in_order = in_order && packed == col;
    }
  }

  Index groups() const { return std::ssize(first_block) - 1; }
  Index blocks() const { return first_block.back(); }
};

}  // namespace detail
}  // namespace lamina
