#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/layers/bucket_bias.hpp>

namespace lamina {

LAMINA_BODY Index BucketBiasOptions::bucket(Index distance) const {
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

}  // namespace lamina
