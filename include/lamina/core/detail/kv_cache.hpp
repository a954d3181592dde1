#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include <lamina/core/backend.hpp>
#include <lamina/core/cache_view.hpp>
#include <lamina/core/tensor.hpp>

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

/// The keys and values of every layer of one stream, in one block. A layer with a window is a ring, just large enough
/// for the window and the rows of one step.
template <Memory M>
class KvCache {
 public:
  KvCache(std::vector<CacheShape> shapes, DType dtype, Index capacity, Index step_rows)
      : KvCache(std::move(shapes), dtype, capacity, step_rows, {}) {}

  KvCache(const KvCache& other)
      : KvCache(other.shapes_, other.dtype_, other.capacity_, other.step_rows_, other.layers_) {
    M::copy(storage_.data(), other.storage_.data(), storage_.size());
  }
  KvCache(KvCache&&) noexcept = default;
  KvCache& operator=(KvCache&&) noexcept = default;
  ~KvCache() = default;

  const std::vector<CacheShape>& shapes() const { return shapes_; }
  DType dtype() const { return dtype_; }
  Index capacity() const { return capacity_; }
  Index step_rows() const { return step_rows_; }
  Index bytes() const { return storage_.size(); }
  const CacheLayer* directory() const { return directory_.data(); }

  Index remembered(Index layer) const { return layers_[layer].remembered; }

  void set_remembered(auto& ctx, Index layer, Index rows) {
    layers_[layer].remembered = rows;
    ctx.write(directory_.slice_cols(layer, 1), std::span(&layers_[layer], 1));
  }

  /// The least of the layers' limits, which may be below the capacity.
  Index max_positions() const { return max_positions_; }

  /// Whether a layer's keys are turned with LongRoPE's long factors.
  bool is_long(Index layer) const {
    return shapes_[layer].short_capacity > 0 && capacity_ > shapes_[layer].short_capacity;
  }

  Index slots(Index layer) const {
    if (shapes_[layer].memory_rows != 0) return slots_for(shapes_[layer].memory_rows);
    const Index window = shapes_[layer].window;
    return slots_for(window == 0 ? capacity_ : std::min(capacity_, window - 1 + step_rows_));
  }

  /// Whether a query at `position` still finds all its keys, when the positions before `written` have been stored.
  bool still_holds(Index position, Index written) const {
    for (Index layer = 0; layer < std::ssize(shapes_); ++layer) {
      if (shapes_[layer].memory_rows != 0) continue;
      const Index window = shapes_[layer].window;
      const Index oldest_needed = window == 0 ? 0 : std::max<Index>(0, position - window + 1);
      if (oldest_needed < position && oldest_needed < written - slots(layer)) return false;
    }
    return true;
  }

 private:
  /// `original` is empty, or the layers of the cache whose memories this one will hold.
  KvCache(std::vector<CacheShape> shapes, DType dtype, Index capacity, Index step_rows,
          std::span<const CacheLayer> original)
      : shapes_(std::move(shapes)), dtype_(dtype), capacity_(capacity), step_rows_(step_rows) {
    Index bytes = 0;
    for (Index layer = 0; layer < std::ssize(shapes_); ++layer) bytes += bytes_of(layer).both();
    storage_ = BasicTensor<M, std::byte>(1, bytes);
    for (const CacheShape& shape : shapes_) {
      if (shape.max_positions > 0) max_positions_ = std::min(max_positions_, shape.max_positions);
    }
    std::byte* next = storage_.data();
    for (Index layer = 0; layer < std::ssize(shapes_); next += bytes_of(layer++).both()) {
      layers_.push_back(bytes_of(layer).layer_at(next, slots(layer)));
      if (!original.empty()) layers_.back().remembered = original[layer].remembered;
    }
    directory_ = BasicTensor<M, CacheLayer>(1, std::ssize(layers_));
    M::copy_from_host(directory_.data(), layers_.data(), layers_.size() * sizeof(CacheLayer));
  }

  CacheBytes bytes_of(Index layer) const { return {shapes_[layer], slots(layer), dtype_}; }

  std::vector<CacheShape> shapes_;
  DType dtype_;
  Index capacity_;
  Index step_rows_;
  Index max_positions_ = std::numeric_limits<Index>::max();
  BasicTensor<M, std::byte> storage_;
  std::vector<CacheLayer> layers_;
  BasicTensor<M, CacheLayer> directory_;  // A copy of the layers.
};

}  // namespace lamina::detail
