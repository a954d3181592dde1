#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <lamina/core/detail/cache_array.hpp>
#include <lamina/core/detail/cache_plan.hpp>
#include <lamina/core/tensor.hpp>

namespace lamina::detail {

/// The keys and values of every layer of one stream, in one block that is replaced by a larger one as the stream grows.
/// Operations find the block through the directory, whose address stays, so a recorded step outlasts a move.
template <Memory M>
class KvCache {
 public:
  KvCache(CachePlan plan, CacheOrder order)
      : plan_(std::move(plan)), order_(order), layers_(plan_.layers()), directory_(1, plan_.layers()) {
    move_to(plan_.least_room(0), *this, 0);
  }

  /// A copy of the memories and the first `positions`.
  KvCache(const KvCache& other, Index room, Index positions)
      : plan_(other.plan_), order_(other.order_), directory_(1, plan_.layers()) {
    move_to(plan_.least_room(room), other, positions);
  }

  const CachePlan& plan() const { return plan_; }
  Index bytes() const { return storage_.size(); }
  const CacheLayer* directory() const { return directory_.data(); }
  const CacheLayer& layer(Index index) const { return layers_[index]; }

  /// The positions that fit without a move.
  Index room() const { return room_; }

  CacheArray array(Index layer, bool keys) const { return array(layer, keys, layers_[layer].slots); }

  void set_remembered(auto& ctx, Index layer, Index rows) {
    layers_[layer].remembered = rows;
    ctx.write(directory_.slice_cols(layer, 1), std::span(&layers_[layer], 1));
  }

  /// Takes a new block with that room, and the memories and first `positions` of `source`, which may be this cache and
  /// has its plan. If it throws, nothing has changed.
  void move_to(Index room, const KvCache& source, Index positions) {
    BasicTensor<M, std::byte> storage(1, plan_.bytes(room));
    std::vector<CacheLayer> layers;
    layers.reserve(plan_.layers());
    std::byte* next = storage.data();
    for (Index layer = 0; layer < plan_.layers(); next += plan_.bytes(layer++, room).both()) {
      layers.push_back(plan_.bytes(layer, room).layer_at(next, plan_.slots(layer, room)));
      layers.back().remembered = source.layers_[layer].remembered;
      copy_layer(layer, layers.back(), source.layers_[layer], positions);
    }
    M::copy_from_host(directory_.data(), layers.data(), layers.size() * sizeof(CacheLayer));
    storage_ = std::move(storage);
    layers_ = std::move(layers);
    const bool whole = storage_.size() == plan_.bytes(plan_.capacity());
    room_ = whole ? plan_.capacity() : round_up(room, CacheShape::kTile);
  }

 private:
  CacheArray array(Index layer, bool keys, Index slots) const {
    const CacheShape& shape = plan_.shapes()[layer];
    return {order_, shape.heads, keys ? shape.head_dim : shape.value_size(), slots, plan_.dtype(), keys};
  }

  void copy_layer(Index layer, const CacheLayer& to, const CacheLayer& from, Index positions) const {
    const CacheShape& shape = plan_.shapes()[layer];
    const Index used = shape.memory_rows != 0 ? slots_for(from.remembered) : plan_.slots(layer, positions);
    if (used == 0) return;
    if (order_ == CacheOrder::unknown) return M::copy(to.keys, from.keys, plan_.bytes(layer, plan_.capacity()).both());
    const auto copy_array = [&](void* target, const void* origin, bool keys) {
      for (const auto part : {&CacheArray::elements, &CacheArray::scales}) {
        const CacheArray::Runs read = (array(layer, keys, from.slots).*part)();
        const CacheArray::Runs written = (array(layer, keys, to.slots).*part)();
        copy_runs(static_cast<std::byte*>(target) + written.start, to.slots * read.per_slot,
                  static_cast<const std::byte*>(origin) + read.start, from.slots * read.per_slot, used * read.per_slot,
                  read.count);
      }
    };
    copy_array(to.keys, from.keys, true);
    if (!shape.keys_are_values) copy_array(to.values, from.values, false);
  }

  static void copy_runs(std::byte* to, Index to_stride, const std::byte* from, Index from_stride, Index bytes,
                        Index count) {
    if constexpr (requires { M::copy_runs(to, to_stride, from, from_stride, bytes, count); }) {
      if (count > 0) M::copy_runs(to, to_stride, from, from_stride, bytes, count);
    } else {
      for (Index run = 0; run < count; ++run) M::copy(to + run * to_stride, from + run * from_stride, bytes);
    }
  }

  CachePlan plan_;
  CacheOrder order_;
  Index room_ = 0;
  BasicTensor<M, std::byte> storage_;
  std::vector<CacheLayer> layers_;
  BasicTensor<M, CacheLayer> directory_;  // A copy of the layers.
};

}  // namespace lamina::detail
