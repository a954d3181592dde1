#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include <lamina/backends/reference/backend.hpp>

namespace lamina {
namespace detail::reference {

/// The keys or the values of one layer of one stream, as [slots, heads, head_dim].
class CacheArray {
 public:
  CacheArray(const HostCache& cache, const SegmentEntry& segment, void* CacheLayer::* member)
      : data_(segment.layers[cache.layer].*member),
        slots_(segment.layers[cache.layer].slots),
        shape_{cache.shape.heads, member == &CacheLayer::keys ? cache.shape.head_dim : cache.shape.value_size()},
        dtype_(cache.dtype) {}

  void store(Index position, std::span<const float> heads) const {
    for (Index head = 0; head < shape_.heads; ++head) {
      const auto values = array(heads.subspan(head * shape_.head_dim, shape_.head_dim));
      const Index index = index_of(position, head);
      if (dtype_ == DType::i8) scales()[index] = values.abs().maxCoeff() / 127 + (values * 0.0F).sum();
      for (Index at = index * shape_.head_dim; const float value : values) {
        if (dtype_ == DType::i8) {
          const float steps = std::nearbyint(value * (1.0F / scales()[index]));
          static_cast<std::int8_t*>(data_)[at++] = static_cast<std::int8_t>(std::abs(steps) <= 127 ? steps : 0);
        } else if (dtype_ == DType::f16) {
          static_cast<Half*>(data_)[at++] = to_half(std::clamp(value, -kMaxHalf, kMaxHalf) + 0.0F * value);
        } else {
          static_cast<float*>(data_)[at++] = value;
        }
      }
    }
  }

  Row load(Index position, Index head) const {
    const Index index = index_of(position, head);
    return Row::NullaryExpr(shape_.head_dim, [&](Index channel) {
      const Index at = index * shape_.head_dim + channel;
      if (dtype_ == DType::i8) return scales()[index] * static_cast<float>(static_cast<std::int8_t*>(data_)[at]);
      return dtype_ == DType::f16 ? to_float(static_cast<Half*>(data_)[at]) : static_cast<float*>(data_)[at];
    });
  }

 private:
  Index index_of(Index position, Index head) const { return position % slots_ * shape_.heads + head; }
  float* scales() const { return static_cast<float*>(data_) + slots_ * shape_.heads * shape_.padded_dim() / 4; }

  void* data_;
  Index slots_;
  CacheShape shape_;
  DType dtype_;
};

/// Calls `visit(segment, offset in the segment, row)` for each row of a step.
void for_each_row(const HostSegments& table, auto visit) {
  for (const SegmentEntry& segment : entries_of(table)) {
    for (Index offset = 0; offset < segment.rows; ++offset) visit(segment, offset, segment.first_row + offset);
  }
}

inline float bias_at(const HostBias& bias, Index row, Index head, Index distance) {
  const float slope = bias.slopes.empty() ? 0.0F : -bias.slopes.data()[head] * static_cast<float>(std::abs(distance));
  if (bias.table.empty()) return slope;
  const Index reach = bias.table.cols() / 2;
  const float gate = bias.gate.empty() ? 1.0F : bias.gate.row(row)[head];
  return slope + gate * bias.table.row(head)[std::clamp(distance, -reach, reach) + reach];
}

}  // namespace detail::reference

inline void run(Reference& /*backend*/, op::Rope op, MutableView<Reference> x, View<Reference> frequencies,
                const SegmentTable<Reference>& segments) {
  const Index pairs = frequencies.cols();
  const bool halves = op.pairs == RopePairs::halves;
  detail::reference::for_each_row(segments, [&](const SegmentEntry& segment, Index offset, Index row) {
    for (Index head = 0; head < x.cols(); head += op.head_dim) {
      for (Index pair = 0; pair < pairs; ++pair) {
        const float angle = static_cast<float>(segment.position + offset) * frequencies.row(0)[pair];
        float& a = x.row(row)[head + (halves ? pair : 2 * pair)];
        float& b = x.row(row)[head + (halves ? pair + pairs : 2 * pair + 1)];
        const float turned = a * std::cos(angle) - b * std::sin(angle);
        b = b * std::cos(angle) + a * std::sin(angle);
        a = turned;
      }
    }
  });
}

inline void run(Reference& /*backend*/, op::CacheWrite /*op*/, const CacheView<Reference>& cache, View<Reference> keys,
                View<Reference> values) {
  using namespace detail::reference;
  for_each_row(cache.segments, [&](const SegmentEntry& segment, Index offset, Index row) {
    CacheArray(cache, segment, &CacheLayer::keys).store(segment.position + offset, keys.row(row));
    if (cache.shape.keys_are_values) return;
    CacheArray(cache, segment, &CacheLayer::values).store(segment.position + offset, values.row(row));
  });
}

inline void run(Reference& /*backend*/, op::Attend op, MutableView<Reference> y, View<Reference> queries,
                const CacheView<Reference>& cache, const DistanceBias<Reference>& bias) {
  using namespace detail::reference;
  const Index dim = cache.shape.head_dim;
  const Index heads = queries.cols() / dim;
  for_each_row(cache.segments, [&](const SegmentEntry& entry, Index offset, Index row) {
    const SegmentEntry segment = detail::for_layer(entry, cache.layer, cache.shape.memory_rows != 0);
    const CacheArray keys(cache, segment, &CacheLayer::keys);
    const CacheArray values(cache, segment, &CacheLayer::values);
    const detail::PositionRange seen = detail::seen_by(segment, offset, op.sight, cache.shape.window);
    for (Index head = 0; head < heads; ++head) {
      const Index shared = head / (heads / cache.shape.heads);
      const auto query = array(queries.row(row).subspan(head * dim, dim));
      Row scores(seen.end - seen.begin);
      for (Index key = seen.begin; key < seen.end; ++key) {
        const float score = op.scale * (query * keys.load(key, shared)).sum();
        scores[key - seen.begin] = (op.cap == 0.0F ? score : op.cap * std::tanh(score / op.cap)) +
                                   bias_at(bias, row, head, key - segment.position - offset);
      }
      auto out = array(y.row(row).subspan(head * cache.shape.value_size(), cache.shape.value_size()));
      out = 0.0F;
      if (scores.size() == 0) continue;
      const float sink = bias.sinks.empty() ? scores.maxCoeff() : bias.sinks.data()[head];
      const float top = std::max(scores.maxCoeff(), sink);
      scores = (scores - top).exp();
      scores /= scores.sum() + (bias.sinks.empty() ? 0.0F : std::exp(sink - top));
      for (Index key = seen.begin; key < seen.end; ++key) out += scores[key - seen.begin] * values.load(key, shared);
    }
  });
}

}  // namespace lamina
