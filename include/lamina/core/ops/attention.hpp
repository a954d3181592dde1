#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include <lamina/core/cache_view.hpp>
#include <lamina/core/detail/check.hpp>
#include <lamina/core/detail/finite.hpp>
#include <lamina/core/tensor.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

/// Which channels of a head turn together, when its first R channels are rotated.
enum class RopePairs {
  halves,    ///< i and i + R / 2
  adjacent,  ///< 2i and 2i + 1
};

/// Which positions of its stream a query sees.
enum class Sight {
  causal,  ///< Itself and those before it, within the cache's window.
  all,     ///< All up to the end of the step, as in an encoder.
  memory,  ///< Those before the step, as in cross-attention; the step writes none.
};

/// Adds gate[row, head] * table[head, clamp(key - query, -R, R) + R] - slopes[head] * |key - query| to each score.
/// Each part is empty by default.
template <Memory M>
struct BasicDistanceBias {
  BasicView<M, const float> table;        ///< [heads, 2R + 1]
  BasicView<M, const float> gate;         ///< [rows, heads]; empty for 1.
  BasicView<M, const float> slopes = {};  ///< [1, heads], as ALiBi has.
  BasicView<M, const float> sinks = {};   ///< [1, heads]: the score of one more key, whose value is 0.
};

/// A bias on attention scores in the memory of backend B.
template <class B>
using DistanceBias = BasicDistanceBias<typename B::Memory>;

namespace op {

/// Turns pair i of each head of x by position * frequencies[i]. The angle is rounded to float32, as PyTorch's is.
struct Rope {
  Index head_dim = 0;
  RopePairs pairs = RopePairs::halves;

  template <class B>
  using Signature = void(MutableView<B> x, View<B> frequencies, const SegmentTable<B>& segments);

  void check(const auto& x, const auto& frequencies, const auto& segments) const {
    detail::check_shape("RoPE's input", x, segments.rows, x.cols());
    detail::check_multiple("the width of RoPE's input", x.cols(), head_dim);
    detail::check_shape("RoPE's frequencies", frequencies, 1, std::min(frequencies.cols(), head_dim / 2));
  }
};

/// Stores each row's keys and values at its position. An F16 cache clamps finite ones to its range, and an int8
/// cache rounds each head to steps of its largest size over 127. Where keys are values, `values` is empty.
struct CacheWrite {
  template <class B>
  using Signature = void(const CacheView<B>& cache, View<B> keys, View<B> values);

  void check(const auto& cache, const auto& keys, const auto& values) const {
    detail::check_shape("the keys for a cache", keys, cache.segments.rows, cache.shape.heads * cache.shape.head_dim);
    if (cache.shape.keys_are_values && values.empty()) return;
    detail::check_shape("the values for a cache", values, keys.rows(),
                        cache.shape.keys_are_values ? 0 : cache.shape.heads * cache.shape.value_size());
  }
};

/// Rope on the queries and the keys, then CacheWrite. What `keys` holds afterwards is undefined.
struct RopeCacheWrite {
  Rope rope;

  template <class B>
  using Signature = void(const CacheView<B>& cache, MutableView<B> queries, MutableView<B> keys, View<B> values,
                         View<B> frequencies);

  void check(const auto& cache, const auto& queries, const auto& keys, const auto& values, const auto& turns) const {
    rope.check(queries, turns, cache.segments);
    CacheWrite{}.check(cache, keys, values);
    if (rope.head_dim != cache.shape.head_dim) {
      throw InputError("RoPE's heads have ", rope.head_dim, " channels, and the cache's ", cache.shape.head_dim);
    }
  }

  void unfused(auto& ctx, const auto& cache, auto queries, auto keys, auto values, auto frequencies) const {
    ctx(rope, queries, frequencies, cache.segments);
    ctx(rope, keys, frequencies, cache.segments);
    ctx(CacheWrite{}, cache, keys, values);
  }
};

/// ids[r] = the position of row r in its stream.
struct Positions {
  template <class B>
  using Signature = void(MutableView<B, TokenId> ids, const SegmentTable<B>& segments);

  void check(const auto& ids, const auto& segments) const {
    detail::check_shape("the column of positions", ids, segments.rows, 1);
  }
};

/// y = softmax(scale * q . keys + bias) values, head by head. Consecutive query heads share a head of the cache.
/// A query that sees no position gives zeros.
struct Attend {
  float scale = 1.0F;
  Sight sight = Sight::causal;
  float cap = 0.0F;  ///< Unless 0, a scaled product s becomes cap * tanh(s / cap) before the bias is added.

  template <class B>
  using Signature = void(MutableView<B> y, View<B> queries, const CacheView<B>& cache, const DistanceBias<B>& bias);

  void check(const auto& y, const auto& queries, const auto& cache, const auto& bias) const {
    detail::check_shape("attention's queries", queries, cache.segments.rows, queries.cols());
    detail::check_multiple("the width of the queries", queries.cols(), cache.shape.heads * cache.shape.head_dim);
    const Index heads = queries.cols() / cache.shape.head_dim;
    detail::check_shape("attention's output", y, queries.rows(), heads * cache.shape.value_size());
    if (!detail::is_finite(cap) || cap < 0.0F)
      throw InputError("attention's cap is ", cap, "; expected a finite 0 or more");
    if (cache.shape.window != 0 && sight != Sight::causal) throw InputError("only causal attention can have a window");
    if (sight == Sight::all && cache.segments.cut) {
      throw InputError("attention that is not causal must see its whole input, but this one is cut after ",
                       cache.segments.rows, " rows; use Stack::encode, or a state with more step_rows");
    }
    if (cache.shape.memory_rows != 0 && sight != Sight::memory) throw InputError("a memory needs Sight::memory");
    detail::check_optional_row("the slopes", bias.slopes, heads);
    detail::check_optional_row("the sinks", bias.sinks, heads);
    if (!bias.table.empty()) detail::check_shape("the distance table", bias.table, heads, bias.table.cols() | 1);
    if (!bias.gate.empty()) detail::check_shape("the distance gate", bias.gate, queries.rows(), heads);
  }
};

}  // namespace op

namespace detail {

/// The positions from `begin` up to `end`.
struct PositionRange {
  Index begin = 0;
  Index end = 0;
};

/// A position that no id can hold stays beyond every table.
constexpr TokenId position_id(Index position) {
  return static_cast<TokenId>(std::min<Index>(position, std::numeric_limits<TokenId>::max()));
}

/// A segment as a layer's attention takes it: the rows of a memory stand for the positions before the step.
constexpr SegmentEntry for_layer(SegmentEntry segment, Index layer, bool memory) {
  if (memory) segment.position = segment.layers[layer].remembered;
  return segment;
}

/// What the query in a segment's `row` sees.
constexpr PositionRange seen_by(const SegmentEntry& segment, Index row, Sight sight, Index window) {
  if (sight != Sight::causal) return {0, segment.position + (sight == Sight::all ? segment.rows : 0)};
  const Index end = segment.position + row + 1;
  return {window != 0 && end > window ? end - window : 0, end};
}

}  // namespace detail
}  // namespace lamina
