#pragma once

#include <algorithm>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/grouped_weights.hpp>

namespace lamina {

LAMINA_BODY void GroupedWeights::for_each_tile(ThreadPool& threads, FunctionRef<void(const CodeTile&)> visit) const {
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

LAMINA_BODY detail::GroupPlan::GroupPlan(const GroupedWeights& weights) : first_block(weights.groups + 1) {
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

}  // namespace lamina
