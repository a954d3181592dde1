#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <utility>
#include <vector>

#include <lamina/core/backend.hpp>
#include <lamina/core/cache_view.hpp>

namespace lamina::detail {

inline constexpr Index kMaxSlots = Index{1} << 24;

inline DType cache_type(Precision precision, CacheFormat format) {
  return format == CacheFormat::int8 ? DType::i8 : precision == Precision::fast ? DType::f16 : DType::f32;
}

inline Index slots_for(Index positions) {
  if (positions < 0 || positions > kMaxSlots) {
    throw InputError("a cache of ", positions, " positions is beyond the limit of ", kMaxSlots);
  }
  return round_up(positions, CacheShape::kTile);
}

/// The sizes of the two arrays of one layer of one stream, of which the values follow the keys.
struct CacheBytes {
  Index keys = 0;
  Index values = 0;

  CacheBytes() = default;
  CacheBytes(const CacheShape& shape, Index slots, DType dtype) {
    const Index widest = std::max(shape.head_dim, shape.value_dim);
    if (shape.heads <= 0 || shape.head_dim <= 0 || shape.window < 0 || widest > kMaxSlots / shape.heads) {
      throw InputError("a cache cannot have ", shape.heads, " heads of ", shape.head_dim, " and window ", shape.window);
    }
    if (shape.value_dim < 0 || (shape.keys_are_values && shape.value_size() != shape.head_dim)) {
      throw InputError("a cache with keys of ", shape.head_dim, " cannot have values of ", shape.value_dim);
    }
    const auto of = [&](Index padded) {
      return shape.heads * slots * (padded * bits_of(dtype) / 8 + (dtype == DType::i8 ? 4 : 0));
    };
    keys = of(shape.padded_dim());
    values = shape.keys_are_values ? 0 : of(shape.padded_value_size());
    if (both() > Index{1} << 41) throw ResourceError("out of memory: one layer's cache would take ", both(), " bytes");
  }

  Index both() const { return keys + values; }
  CacheLayer layer_at(std::byte* start, Index slots) const {
    return {start, values == 0 ? start : start + keys, slots};
  }
};

template <class B>
void check_cache_shape(const CacheShape& shape) {
  if (shape.value_size() != shape.head_dim) require_attention_variants<B>("a size of values unlike that of keys");
  if (shape.keys_are_values) require_attention_variants<B>("a cache of keys alone");
  if (shape.memory_rows != 0) require_attention_variants<B>("a memory in a state");
}

inline void check_dynamic_rope(Index max_positions, Index position, Index rows) {
  if (rows <= max_positions - position) return;
  throw InputError("lamina implements dynamic RoPE only within max_position_embeddings, which is ", max_positions, "; ",
                   position, " positions are used and ", rows, " more do not fit");
}

/// The sizes of one stream's cache, for any room that it may have. A layer with a window is a ring, at most large
/// enough for the window and the rows of one step.
class CachePlan {
 public:
  /// A cache grows by `least_growth` positions at least. If that is its capacity, it is whole from the start.
  CachePlan(std::vector<CacheShape> shapes, DType dtype, Index capacity, Index step_rows, Index least_growth)
      : shapes_(std::move(shapes)),
        dtype_(dtype),
        capacity_(capacity),
        step_rows_(step_rows),
        least_growth_(bytes(capacity) <= kNotWorthGrowing ? capacity : least_growth) {
    for (const CacheShape& shape : shapes_) {
      if (shape.max_positions > 0) max_positions_ = std::min(max_positions_, shape.max_positions);
    }
  }

  const std::vector<CacheShape>& shapes() const { return shapes_; }
  Index layers() const { return std::ssize(shapes_); }
  DType dtype() const { return dtype_; }
  Index capacity() const { return capacity_; }
  Index step_rows() const { return step_rows_; }

  /// The least of the layers' limits, which may be below the capacity.
  Index max_positions() const { return max_positions_; }

  /// Whether a layer's keys are turned with LongRoPE's long factors.
  bool is_long(Index layer) const {
    return shapes_[layer].short_capacity > 0 && capacity_ > shapes_[layer].short_capacity;
  }

  /// The slots of a layer with room for `room` positions. A ring turns only once it has its most.
  Index slots(Index layer, Index room) const {
    if (shapes_[layer].memory_rows != 0) return slots_for(shapes_[layer].memory_rows);
    const Index window = shapes_[layer].window;
    return slots_for(std::min({room, capacity_, window == 0 ? capacity_ : window - 1 + step_rows_}));
  }
  Index most_slots(Index layer) const { return slots(layer, capacity_); }

  CacheBytes bytes(Index layer, Index room) const { return {shapes_[layer], slots(layer, room), dtype_}; }
  Index bytes(Index room) const {
    Index total = 0;
    for (Index layer = 0; layer < layers(); ++layer) total += bytes(layer, room).both();
    return total;
  }

  /// The room that a cache takes to hold `positions`. It is up to half as much again, so that moves are few.
  Index grown_room(Index positions) const {
    return positions + std::min(std::max(positions / 2, least_growth_), capacity_ - positions);
  }

  /// The least room that is no less than `positions`.
  Index least_room(Index positions) const { return least_growth_ >= capacity_ ? capacity_ : positions; }

  /// Whether a query at `position` still finds all its keys, when the positions before `written` have been stored.
  bool still_holds(Index position, Index written) const {
    for (Index layer = 0; layer < layers(); ++layer) {
      if (shapes_[layer].memory_rows != 0) continue;
      const Index oldest = oldest_needed(layer, position);
      if (oldest < position && oldest < written - most_slots(layer)) return false;
    }
    return true;
  }

  /// The first position that a query at `position` sees.
  Index oldest_needed(Index layer, Index position) const {
    return shapes_[layer].window == 0 ? 0 : std::max<Index>(0, position - shapes_[layer].window + 1);
  }

 private:
  static constexpr Index kNotWorthGrowing = Index{1} << 20;

  std::vector<CacheShape> shapes_;
  DType dtype_;
  Index capacity_;
  Index step_rows_;
  Index least_growth_;
  Index max_positions_ = std::numeric_limits<Index>::max();
};

}  // namespace lamina::detail
