#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <lamina/backends/cpu/detail/kernels/tasks.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr Index kTile = CacheShape::kTile;

/// One head of one stream's cache, in tiles of 32 positions. A tile of keys is [channel, position], so that a vector
/// of scores needs no sum across lanes; a tile of values is [position, channel].
template <class T>
class CacheHead {
 public:
  CacheHead(const HostCache& cache, const SegmentEntry& segment, Index head)
      : layer_(segment.layers[cache.layer]),
        heads_(cache.shape.heads),
        first_(head * layer_.slots),
        key_dim_(cache.shape.padded_dim()),
        value_dim_(cache.shape.padded_value_size()) {}

  T* keys(Index position) const {
    const Index slot = position % layer_.slots;
    return static_cast<T*>(layer_.keys) + (first_ + slot / kTile * kTile) * key_dim_ + slot % kTile;
  }

  T* values(Index position) const {
    return static_cast<T*>(layer_.values) + (first_ + position % layer_.slots) * value_dim_;
  }

  /// Only bytes have scales. Those of a tile's positions are consecutive.
  float* key_scales(Index position) const { return scales(layer_.keys, key_dim_, position); }
  float* value_scales(Index position) const { return scales(layer_.values, value_dim_, position); }

 private:
  float* scales(void* array, Index dim, Index position) const {
    return static_cast<float*>(array) + heads_ * dim / 4 * layer_.slots + first_ + position % layer_.slots;
  }

  CacheLayer layer_;
  Index heads_;
  Index first_;  // The slots of the heads before this one.
  Index key_dim_;
  Index value_dim_;
};

void visit_cache_type(const HostCache& cache, auto visit) {
  if (cache.dtype == DType::f16) return visit(Half{});
  if (cache.dtype == DType::i8) return visit(std::int8_t{});
  visit(0.0F);
}

inline const SegmentEntry& segment_of(const HostSegments& table, Index row) {
  return *std::ranges::find_if(entries_of(table), [&](const SegmentEntry& at) { return row < at.first_row + at.rows; });
}

/// The scale that makes bytes of a head. It is NaN if a value is not finite, which then reaches the result.
inline float byte_scale(const float* values, Index dim) {
  Floats largest(0.0F);
  Floats poison(0.0F);
  for_each_vector(dim, [&](Index at, Index count) {
    largest = xsimd::max(largest, xsimd::abs(load(values + at, count)));
    poison += load(values + at, count) * Floats(0.0F);
  });
  return max_of(largest) / 127 + sum_of(poison);
}

/// Stores a vector as T. `scale` is for bytes.
template <class T>
LAMINA_INLINE void store_in_cache(T* to, Floats x, float scale) {
  if constexpr (std::same_as<T, std::int8_t>) {
    std::int32_t words[kLanes];
    xsimd::to_int(xsimd::nearbyint(scale > 1e-36F ? x * Floats(1.0F / scale) : Floats(0.0F))).store_unaligned(words);
    for (int lane = 0; lane < kLanes; ++lane) to[lane] = static_cast<T>(words[lane]);
  } else {
    const Floats most(std::same_as<T, Half> ? kMaxHalf : kInfinity);
    const Floats poison = x * Floats(0.0F);  // NaN for an infinity, which a clamp would hide.
    store(to, xsimd::select(x > most, most, xsimd::select(x < -most, -most, x)) + poison);
  }
}

template <class T>
void write_key(const CacheHead<T>& head, Index position, const float* key, Index dim) {
  float scale = 1.0F;
  if constexpr (std::same_as<T, std::int8_t>) *head.key_scales(position) = scale = byte_scale(key, dim);
  T* const keys = head.keys(position);
  for (Index at = 0; at < dim; at += kLanes) {
    T narrowed[kLanes];
    store_in_cache(narrowed, load(key + at, dim - at), scale);
    for (Index lane = 0; lane < std::min<Index>(kLanes, dim - at); ++lane) keys[(at + lane) * kTile] = narrowed[lane];
  }
}

template <class T>
void write_value(const CacheHead<T>& head, Index position, const float* value, Index dim) {
  float scale = 1.0F;
  if constexpr (std::same_as<T, std::int8_t>) *head.value_scales(position) = scale = byte_scale(value, dim);
  T* const values = head.values(position);
  for (Index at = 0; at < round_up(dim, kTile); at += kLanes) {
    store_in_cache(values + at, at < dim ? load(value + at, dim - at) : Floats(0.0F), scale);
  }
}

/// Turns the pairs of every head in each of `rows`, which share a position; the angles are worked out once.
inline void rotate(const op::Rope& op, HostInput frequencies, Index position,
                   std::initializer_list<std::span<float>> rows) {
  constexpr Index run = 64;
  const Index pairs = frequencies.cols();
  for (Index first = 0; first < pairs; first += run) {
    const Index count = std::min(run, pairs - first);
    float cos[run];
    float sin[run];
    for (Index at = 0; at < count; ++at) {
      const float angle = static_cast<float>(position) * frequencies.data()[first + at];
      cos[at] = std::cos(angle);
      sin[at] = std::sin(angle);
    }
    const auto turn_halves = [&](float* head) {
      for_each_vector(count, [&](Index at, Index lanes) {
        const Floats a = load(head + at, lanes);
        const Floats b = load(head + pairs + at, lanes);
        store(head + at, a * load(cos + at, lanes) - b * load(sin + at, lanes), lanes);
        store(head + pairs + at, b * load(cos + at, lanes) + a * load(sin + at, lanes), lanes);
      });
    };
    const auto turn_adjacent = [&](float* head) {
      for (Index at = 0; at < count; ++at, head += 2) {
        const float a = head[0];
        head[0] = a * cos[at] - head[1] * sin[at];
        head[1] = head[1] * cos[at] + a * sin[at];
      }
    };
    for (const std::span<float> row : rows) {
      for (Index head = 0; head < std::ssize(row); head += op.head_dim) {
        op.pairs == RopePairs::halves ? turn_halves(&row[head + first]) : turn_adjacent(&row[head + 2 * first]);
      }
    }
  }
}

inline void rotate_rows(Cpu& cpu, const op::Rope& op, HostInput frequencies, const HostSegments& table, HostView<> x,
                        HostView<> more) {
  for_each_row(cpu, x.rows(), x.cols() + more.cols(), [&](Index row) {
    const SegmentEntry& segment = segment_of(table, row);
    rotate(op, frequencies, segment.position + row - segment.first_row, {x.row(row), more.row(row)});
  });
}

inline void compute(Cpu& cpu, op::Rope op, MutableView<Cpu> x, View<Cpu> frequencies,
                    const SegmentTable<Cpu>& segments) {
  rotate_rows(cpu, op, frequencies, segments, x, {});
}

/// Threads take whole heads, since neighbouring positions share the cache lines of a tile of keys.
inline void compute(Cpu& cpu, op::CacheWrite /*op*/, const CacheView<Cpu>& cache, View<Cpu> keys, View<Cpu> values) {
  const Index dim = cache.shape.head_dim;
  const Index value_dim = cache.shape.value_size();
  const auto write = [&](Index head) {
    for (const SegmentEntry& segment : entries_of(cache.segments)) {
      visit_cache_type(cache, [&]<class T>(T) {
        const CacheHead<T> target(cache, segment, head);
        for (Index at = 0, row = segment.first_row; at < segment.rows; ++at, ++row) {
          write_key(target, segment.position + at, &keys.row(row)[head * dim], dim);
          if (!values.empty())
            write_value(target, segment.position + at, &values.row(row)[head * value_dim], value_dim);
        }
      });
    }
  };
  for_each_row(cpu, cache.shape.heads, keys.rows() * dim, write, 512);
}

inline void compute(Cpu& cpu, op::RopeCacheWrite op, const CacheView<Cpu>& cache, MutableView<Cpu> queries,
                    MutableView<Cpu> keys, View<Cpu> values, View<Cpu> frequencies) {
  rotate_rows(cpu, op.rope, frequencies, cache.segments, queries, keys);
  compute(cpu, op::CacheWrite{}, cache, keys, values);
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
