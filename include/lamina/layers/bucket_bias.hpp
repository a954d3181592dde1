#pragma once

#include <vector>

#include <lamina/layers/projection.hpp>

namespace lamina {

/// The sizes of a BucketBias.
struct BucketBiasOptions {
  Index heads = 0;
  Index buckets = 320;
  Index max_distance = 800;  ///< All distances from here on share a bucket.

  /// For key index - query index. Each direction has half the buckets: half of those exact, the rest logarithmic.
  Index bucket(Index distance) const;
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

#ifndef LAMINA_COMPILED
#include <lamina/layers/bucket_bias.ipp>
#endif
