#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>

namespace lamina::detail::tts {

/// The modified Bessel function of order 0, for the small arguments of a Kaiser window.
inline double bessel_i0(double x) {
  double sum = 1.0;
  double term = 1.0;
  for (int k = 1; k < 30; ++k) sum += term *= x * x / (4.0 * k * k);
  return sum;
}

/// The speaker vectors that Maya3 was trained on came through the filter of SciPy's resample_poly, whose top band
/// differs from that of other resamplers. This is the same filter.
inline std::vector<float> resample_for_encoder(std::span<const float> samples, Index from_rate, Index to_rate) {
  const Index up = to_rate / std::gcd(from_rate, to_rate);
  const Index down = from_rate / std::gcd(from_rate, to_rate);
  if (up == down) return {samples.begin(), samples.end()};
  const Index reach = 10 * std::max(up, down);
  std::vector<double> taps;
  for (Index at = -reach; at <= reach; ++at) {
    const double place = static_cast<double>(at) / static_cast<double>(reach);
    const double angle = 10 * std::numbers::pi * place;
    taps.push_back((at == 0 ? 1.0 : std::sin(angle) / angle) * bessel_i0(5.0 * std::sqrt(1 - place * place)));
  }
  const double gain = static_cast<double>(up) / std::accumulate(taps.begin(), taps.end(), 0.0);
  std::vector<float> resampled(ceil_div(std::ssize(samples) * up, down));
  for (Index out = 0; out < std::ssize(resampled); ++out) {
    const Index last = std::min(std::ssize(samples) - 1, (down * out + reach) / up);
    double sum = 0.0;
    for (Index in = ceil_div(std::max<Index>(down * out - reach, 0), up); in <= last; ++in) {
      sum += samples[in] * taps[down * out - up * in + reach];
    }
    resampled[out] = static_cast<float>(gain * sum);
  }
  return resampled;
}

inline void check_speaker_clip(std::span<const float> samples, Index rate) {
  const double seconds = static_cast<double>(samples.size()) / static_cast<double>(rate);
  if (seconds < 0.1 || seconds > 30.0) {
    throw InputError("a speaker vector needs a clip of 0.1 to 30 s, and 3 to 10 s are best; this one has ",
                     std::round(100 * seconds) / 100, " s");
  }
  if (std::ranges::count(samples, 0.0F) == std::ssize(samples)) throw InputError("the speaker's clip is silent");
}

}  // namespace lamina::detail::tts
