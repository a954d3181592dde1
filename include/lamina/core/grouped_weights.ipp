#pragma once

#include <algorithm>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/grouped_weights.hpp>

namespace lamina {

LAMINA_BODY void detail::for_each_tile(const GroupedWeights& weights, ThreadPool& threads, bool with_codes,
                                       FunctionRef<void(const CodeTile&)> visit) {
  std::vector<CodeTile> tiles(threads.size());
  threads.run(ceil_div(weights.rows, CodeTile::kOutputs), [&](Index index, int thread) {
    CodeTile& tile = tiles[thread];
    tile.first_output = index * CodeTile::kOutputs;
    if (tile.scales.empty() || tile.first_output + CodeTile::kOutputs > weights.rows) {
      tile.codes.assign(with_codes ? weights.cols() * CodeTile::kOutputs : 0, 0);
      tile.scales.assign(weights.groups * CodeTile::kOutputs, 0.0F);
      tile.zeros.assign(weights.groups * CodeTile::kOutputs, 0);
    }
    weights.fill(tile);
    visit(tile);
  });
}

LAMINA_BODY void GroupedWeights::for_each_tile(ThreadPool& threads, FunctionRef<void(const CodeTile&)> visit) const {
  detail::for_each_tile(*this, threads, true, visit);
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

LAMINA_BODY std::vector<float> detail::GroupPlan::reordered(const std::vector<float>& of_columns) const {
  std::vector<float> packed(of_columns.empty() ? 0 : source_col.size());
  for (std::size_t at = 0; at < packed.size(); ++at)
    packed[at] = source_col[at] == kPadding ? 0 : of_columns[source_col[at]];
  return packed;
}

}  // namespace lamina
