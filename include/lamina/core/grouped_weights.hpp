#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include <lamina/core/function_ref.hpp>
#include <lamina/core/stored_tensor.hpp>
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
  /// Unless empty, an F16 value for each column, which multiplies its weights. Only a backend whose matrix declares
  /// `static constexpr bool kColumnScales = true` is given any.
  std::vector<float> column_scales;
  /// Unless empty, the codes once more, as GPTQ stores them: I32 [words, rows], a stream of bits down each column.
  /// `fill` then also takes a tile that has no room for codes.
  StoredTensor words;

  Index cols() const { return std::ssize(group_of_col); }

  /// Fills each tile and shows it to `visit`, on several threads and in any order.
  void for_each_tile(ThreadPool& threads, FunctionRef<void(const CodeTile&)> visit) const;
};

namespace detail {

template <class Matrix>
concept ScalesColumns = Matrix::kColumnScales;

/// A GroupedWeights::group_of_col.
inline std::vector<std::int32_t> consecutive_groups(Index cols, Index group_size) {
  std::vector<std::int32_t> group_of_col(cols);
  for (Index col = 0; col < cols; ++col) group_of_col[col] = static_cast<std::int32_t>(col / group_size);
  return group_of_col;
}

/// GroupedWeights::for_each_tile, which for a reader of the `words` leaves the codes out.
void for_each_tile(const GroupedWeights& weights, ThreadPool& threads, bool with_codes,
                   FunctionRef<void(const CodeTile&)> visit);

/// The columns sorted by group, each group padded to whole blocks, so that a block has one scale an output.
struct GroupPlan {
  static constexpr Index kBlock = 32;
  static constexpr std::int32_t kPadding = -1;

  std::vector<std::int32_t> source_col;   ///< For each packed column, its column in the matrix, or kPadding.
  std::vector<std::int32_t> first_block;  ///< For each group, and one more for the end.
  bool in_order = true;                   ///< No column has moved, though the last block may be padded.

  GroupPlan() = default;
  explicit GroupPlan(const GroupedWeights& weights);

  Index groups() const { return std::ssize(first_block) - 1; }
  Index blocks() const { return first_block.back(); }

  /// A value for each packed column, 0 for padding; none if there are no `of_columns`.
  std::vector<float> reordered(const std::vector<float>& of_columns) const;
};

}  // namespace detail
}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/core/grouped_weights.ipp>
#endif
