#pragma once

#include <lamina/core/dtype.hpp>
#include <lamina/core/memory.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

/// What one attention layer keeps for each position.
struct CacheShape {
  /// Slots and head sizes are padded to a multiple of this, so that a backend can lay a cache out in whole tiles.
  static constexpr Index kTile = 32;

  Index heads = 0;
  Index head_dim = 0;
  Index window = 0;          ///< The positions that a query sees, itself included; 0 for all.
  Index max_positions = 0;   ///< RopeOptions::max_positions, which the state enforces; 0 for no limit.
  Index short_capacity = 0;  ///< With LongRoPE, the largest capacity of a state that takes the short factors; else 0.
  // A backend that implements the fields below, and a bias's slopes and sinks, declares `kAttentionVariants`.
  Index value_dim = 0;           ///< Of a head's values; 0 for head_dim.
  bool keys_are_values = false;  ///< Only keys are stored, and they serve as the values too.
  Index memory_rows = 0;  ///< Unless 0, it keeps no positions, but up to this many rows that State::remember gave it.

  Index value_size() const { return value_dim != 0 ? value_dim : head_dim; }
  Index padded_dim() const { return detail::round_up(head_dim, kTile); }
  Index padded_value_size() const { return detail::round_up(value_size(), kTile); }
  bool operator==(const CacheShape&) const = default;
};

/// One layer of one stream: two arrays of heads * slots * padded size elements, in the backend's own order, which start
/// undefined. Position p lives in slot p % slots. An array of i8 is followed by heads * slots float32 scales.
struct CacheLayer {
  void* keys = nullptr;
  void* values = nullptr;
  Index slots = 0;
  Index remembered = 0;  ///< The rows that a memory has.
};

/// The order of the elements in the arrays of a CacheLayer.
enum class CacheOrder {
  unknown,        ///< A state then takes the memory of its whole capacity at once, and cannot be saved.
  by_position,    ///< [slots, heads, size], with scales [slots, heads].
  by_head,        ///< [heads, slots, padded size], with scales [heads, slots].
  by_head_tiled,  ///< The same, but each tile of 32 slots of keys is [padded size, 32].
};

/// A backend says its order by a specialisation. One that wraps or derives from another must say it again.
template <class B>
inline constexpr CacheOrder kCacheOrder = CacheOrder::unknown;

/// The rows that one stream has in a step.
struct SegmentEntry {
  Index first_row = 0;
  Index rows = 0;
  Index position = 0;  ///< Of the first row.
  const CacheLayer* layers = nullptr;
};

/// The segments of a step. The entries are in backend memory, so a recorded step reads the positions anew.
template <Memory M>
struct BasicSegmentTable {
  const SegmentEntry* entries = nullptr;
  Index count = 0;
  Index rows = 0;       ///< Of all segments.
  Index most_rows = 0;  ///< Of any one.
  bool cut = false;     ///< The step ends before its input does.
};

/// One layer of the caches of all the streams in a step.
template <Memory M>
struct BasicCacheView {
  BasicSegmentTable<M> segments;
  Index layer = 0;
  CacheShape shape;
  DType dtype = DType::f32;   ///< f32, f16, or with CacheFormat::int8 i8.
  Index most_slots = 0;       ///< That any one stream has, or may come to have.
  bool long_streams = false;  ///< Whether the streams' capacities pass `shape.short_capacity`.
};

/// A step's segments in the memory of backend B.
template <class B>
using SegmentTable = BasicSegmentTable<typename B::Memory>;
/// One layer's caches in the memory of backend B.
template <class B>
using CacheView = BasicCacheView<typename B::Memory>;

}  // namespace lamina
