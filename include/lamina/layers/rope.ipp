#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/layers/rope.hpp>

// Values are rounded to float32 at the same points as in transformers, since far positions magnify the last bit.
namespace lamina::detail {

/// The share of a pair's frequency that YaRN leaves unscaled.
inline float kept_by_yarn(Index pair, Index rotated, const RopeOptions& options) {
  const RopeScaling& scaling = options.scaling;
  if (scaling.original_positions == 0.0) return 0.0F;
  const auto pair_that_turns = [&](double turns) {
    return static_cast<double>(rotated) * std::log(scaling.original_positions / (turns * 2 * std::numbers::pi)) /
           (2 * std::log(options.theta));
  };
  const bool whole = scaling.ramp == RopeRamp::whole_pairs;
  const double fast = pair_that_turns(scaling.high_turns);
  const double slow = pair_that_turns(scaling.low_turns);
  const double first = std::max(whole ? std::floor(fast) : fast, 0.0);
  const double last = std::min(whole ? std::ceil(slow) : slow, static_cast<double>(rotated - 1));
  const auto length = static_cast<float>(first == last ? 0.001 : last - first);
  return 1.0F - std::clamp((static_cast<float>(pair) - static_cast<float>(first)) / length, 0.0F, 1.0F);
}

/// `inverse` is the positions in which a pair would turn by one radian, without scaling.
inline float scaled_frequency(float inverse, Index pair, Index rotated, const RopeOptions& options) {
  const RopeScaling& scaling = options.scaling;
  const float plain = 1.0F / inverse;
  if (scaling.ramp != RopeRamp::turns) {
    const float kept = kept_by_yarn(pair, rotated, options);
    return 1.0F / (static_cast<float>(scaling.factor) * inverse) * (1.0F - kept) + plain * kept;
  }
  const double turns = scaling.original_positions * plain / (2 * std::numbers::pi);
  const double kept = std::clamp((turns - scaling.low_turns) / (scaling.high_turns - scaling.low_turns), 0.0, 1.0);
  return static_cast<float>(plain * (kept + (1.0 - kept) / scaling.factor));
}

LAMINA_BODY Index checked_rotated(Index head_dim, const RopeOptions& options) {
  const Index rotated = options.rotated == 0 ? head_dim : options.rotated;
  if (rotated <= 0 || rotated % 2 != 0 || rotated > head_dim) {
    throw ConfigError("RoPE cannot turn ", rotated, " of the ", head_dim, " channels of a head in pairs");
  }
  const auto check_factors = [&](const char* name, const std::vector<double>& factors) {
    if (options.long_rope.short_capacity == 0) {
      if (!factors.empty()) throw ConfigError("LongRoPE's ", name, " needs a short_capacity");
    } else if (std::ssize(factors) != rotated / 2) {
      throw ConfigError("LongRoPE's ", name, " has ", factors.size(), " values; expected one for each of the ",
                        rotated / 2, " pairs of a head");
    }
  };
  check_factors("short_factor", options.long_rope.short_factors);
  check_factors("long_factor", options.long_rope.long_factors);
  return rotated;
}

LAMINA_BODY std::vector<float> rope_frequencies(Index rotated, const RopeOptions& options, bool long_streams) {
  const std::vector<double>& factors = long_streams ? options.long_rope.long_factors : options.long_rope.short_factors;
  std::vector<float> result;
  for (Index pair = 0; pair < rotated / 2; ++pair) {
    const float inverse =
        std::pow(static_cast<float>(options.theta), static_cast<float>(2 * pair) / static_cast<float>(rotated));
    result.push_back(factors.empty() ? scaled_frequency(inverse, pair, rotated, options)
                                     : 1.0F / (static_cast<float>(factors[pair]) * inverse));
    if (!is_finite(result.back()))
      throw ConfigError("RoPE's theta and factors give pair ", pair, " no finite frequency");
  }
  return result;
}

}  // namespace lamina::detail
