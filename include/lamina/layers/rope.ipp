#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/layers/rope.hpp>

namespace lamina::detail {

// Rounded to float32 at the same points as in transformers, since far positions magnify the last bit.
LAMINA_BODY std::vector<float> rope_frequencies(Index rotated, const RopeOptions& options) {
  const RopeScaling& scaling = options.scaling;
  std::vector<float> result;
  for (Index channel = 0; channel < rotated; channel += 2) {
    const float plain =
        1.0F / std::pow(static_cast<float>(options.theta), static_cast<float>(channel) / static_cast<float>(rotated));
    const double turns = scaling.original_positions * plain / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - scaling.low_turns) / (scaling.high_turns - scaling.low_turns), 0.0, 1.0);
    result.push_back(static_cast<float>(plain * (kept + (1.0 - kept) / scaling.factor)));
  }
  return result;
}

}  // namespace lamina::detail
