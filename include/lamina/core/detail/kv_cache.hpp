#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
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
  if (positions > kMaxSlots) {
    throw InputError("a cache of ", positions, " positions is beyond the limit of ", kMaxSlots);
  }
  return round_up(positions, CacheShape::kTile);
}

/// The size of the keys of one layer of one stream, and of its values.
inline Index cache_array_bytes(const CacheShape& shape, Index slots, DType dtype) {
  if (shape.heads <= 0 || shape.head_dim <= 0 || shape.window < 0 || shape.head_dim > kMaxSlots / shape.heads) {
    throw InputError("a cache cannot have ", shape.heads, " heads of ", shape.head_dim, " and window ", shape.window);
  }
  const Index bytes = shape.heads * slots * (shape.padded_dim() * bits_of(dtype) / 8 + (dtype == DType::i8 ? 4 : 0));
  if (bytes > Index{1} << 40) throw ResourceError("out of memory: one layer's cache would take ", 2 * bytes, " bytes");
  return bytes;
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
      : shapes_(std::move(shapes)), dtype_(dtype), capacity_(capacity), step_rows_(step_rows) {
    Index bytes = 0;
    for (Index layer = 0; layer < std::ssize(shapes_); ++layer) bytes += 2 * array_bytes(layer);
    storage_ = BasicTensor<M, std::byte>(1, bytes);
    for (const CacheShape& shape : shapes_) {
      if (shape.max_positions > 0) max_positions_ = std::min(max_positions_, shape.max_positions);
    }
    std::vector<CacheLayer> layers;
    std::byte* next = storage_.data();
    for (Index layer = 0; layer < std::ssize(shapes_); ++layer) {
      layers.push_back({next, next + array_bytes(layer), slots(layer)});
      next += 2 * array_bytes(layer);
    }
    directory_ = BasicTensor<M, CacheLayer>(1, std::ssize(layers));
    M::copy_from_host(directory_.data(), layers.data(), layers.size() * sizeof(CacheLayer));
  }

  KvCache(const KvCache& other) : KvCache(other.shapes_, other.dtype_, other.capacity_, other.step_rows_) {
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

  /// The least of the layers' limits, which may be below the capacity.
  Index max_positions() const { return max_positions_; }

  /// Whether a layer's keys are turned with LongRoPE's long factors.
  bool is_long(Index layer) const {
    return shapes_[layer].short_capacity > 0 && capacity_ > shapes_[layer].short_capacity;
  }

  Index slots(Index layer) const {
    const Index window = shapes_[layer].window;
    return slots_for(window == 0 ? capacity_ : std::min(capacity_, window - 1 + step_rows_));
  }

  /// Whether a query at `position` still finds all its keys, when the positions before `written` have been stored.
  bool still_holds(Index position, Index written) const {
    for (Index layer = 0; layer < std::ssize(shapes_); ++layer) {
      const Index window = shapes_[layer].window;
      const Index oldest_needed = window == 0 ? 0 : std::max<Index>(0, position - window + 1);
      if (oldest_needed < position && oldest_needed < written - slots(layer)) return false;
    }
    return true;
  }

 private:
  Index array_bytes(Index layer) const { return cache_array_bytes(shapes_[layer], slots(layer), dtype_); }

  std::vector<CacheShape> shapes_;
  DType dtype_;
  Index capacity_;
  Index step_rows_;
  Index max_positions_ = std::numeric_limits<Index>::max();
  BasicTensor<M, std::byte> storage_;
  BasicTensor<M, CacheLayer> directory_;
};

}  // namespace lamina::detail
