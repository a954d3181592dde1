#pragma once

#include <lamina/core/cache_view.hpp>

namespace lamina::detail {

/// Where things lie in the keys or the values of one layer. The first slots of an array are the starts of a few runs.
struct CacheArray {
  CacheOrder order;
  Index heads;
  Index size;  ///< Of a head.
  Index slots;
  DType dtype;
  bool keys;

  /// In bytes, but for `count`.
  struct Runs {
    Index start;
    Index count;
    Index per_slot;
  };

  Index padded() const { return round_up(size, CacheShape::kTile); }

  Runs elements() const {
    const Index bytes = bits_of(dtype) / 8;
    if (order == CacheOrder::by_position) return {0, 1, heads * size * bytes};
    return {0, heads, padded() * bytes};
  }

  /// Only bytes have scales.
  Runs scales() const {
    const Index start = heads * slots * padded();
    if (dtype != DType::i8) return {0, 0, 0};
    return order == CacheOrder::by_position ? Runs{start, 1, heads * 4} : Runs{start, heads, 4};
  }

  Index scale_index(Index slot, Index head) const {
    return order == CacheOrder::by_position ? slot * heads + head : head * slots + slot;
  }

  Index element_index(Index slot, Index head, Index channel) const {
    if (order == CacheOrder::by_position) return scale_index(slot, head) * size + channel;
    if (order == CacheOrder::by_head || !keys) return scale_index(slot, head) * padded() + channel;
    const Index in_tile = slot % CacheShape::kTile;
    return scale_index(slot - in_tile, head) * padded() + channel * CacheShape::kTile + in_tile;
  }
};

}  // namespace lamina::detail
