#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include <lamina/layers/projection.hpp>

namespace lamina {

struct BucketBiasOptions {
  Index heads = 0;
  Index buckets = 320;
  Index max_distance = 800;  ///< All distances from here on share a bucket.

  /// For key index - query index. Each direction has half the buckets: half of those exact, the rest logarithmic.
  Index bucket(Index distance) const {
    const Index side = buckets / 2;
    const Index exact = side / 2;
    const Index first = distance > 0 ? side : 0;
    if (std::abs(distance) < exact) return first + std::abs(distance);
    // Rounded to float32 at the same points as in transformers, which decides distances on a bucket's edge.
    const auto range = static_cast<float>(std::log(static_cast<double>(max_distance) / static_cast<double>(exact)));
    const float share = std::log(static_cast<float>(std::abs(distance)) / static_cast<float>(exact)) / range;
    const float far = static_cast<float>(exact) + share * static_cast<float>(side - exact);
    return first + std::min(side - 1, static_cast<Index>(far));
  }
};

/// A learned bias for each head and bucket of distances, as in T5 and WavLM. Keys: `weight` [buckets, heads].
template <Backend B>
class BucketBias {
 public:
  BucketBias(Scope<B> at, const BucketBiasOptions& o) {
    detail::check_positive(at.prefix(), {o.heads, o.buckets / 4, o.max_distance - o.buckets / 4});
    const WeightRef weight = at.require("weight", {o.buckets, o.heads}, {.deviation = 0.5F});
    table_ = at.build_constant(2 * o.max_distance + 1, [&] {
      const std::vector<float> by_bucket = weight.read().floats();
      std::vector<float> by_distance;
      for (Index head = 0; head < o.heads; ++head) {
        for (Index distance = -o.max_distance; distance <= o.max_distance; ++distance) {
          by_distance.push_back(by_bucket[o.bucket(distance) * o.heads + head]);
        }
      }
      return by_distance;
    });
  }

  /// [heads, 2 max_distance + 1], for DistanceBias, whatever the length of the input.
  View<B> table() const { return table_; }

 private:
  Parameter<B> table_;
};

}  // namespace lamina
