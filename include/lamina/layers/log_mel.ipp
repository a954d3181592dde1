#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <utility>

#include <unsupported/Eigen/FFT>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/layers/log_mel.hpp>

namespace lamina {

LAMINA_BODY std::vector<MelBand> slaney_bands(Index count, double top) {
  // The scale is linear up to 1 kHz, which is 15 mel, and then takes 27 mel for a factor of 6.4.
  const double step = std::log(6.4) / 27;
  const double top_mel = top < 1000 ? top * 0.015 : 15 + std::log(top / 1000) / step;
  const auto edge = [&](Index at) {
    const double mel = top_mel * static_cast<double>(at) / static_cast<double>(count + 1);
    return mel < 15 ? mel / 0.015 : 1000 * std::exp(step * (mel - 15));
  };
  std::vector<MelBand> bands;
  for (Index at = 0; at < count; ++at)
    bands.push_back({edge(at), edge(at + 1), edge(at + 2), 2 / (edge(at + 2) - edge(at))});
  return bands;
}

LAMINA_BODY LogMel::LogMel(LogMelOptions options) : options_(std::move(options)) {
  const LogMelOptions& o = options_;
  if (o.bands.empty() || o.sample_rate < 1 || o.hop < 1 || o.frame < 2 || o.frame > 1 << 16) {
    throw InputError("log-mel features cannot have ", o.bands.size(), " bands, and frames of ", o.frame,
                     " samples every ", o.hop, " at ", o.sample_rate, " Hz");
  }
  const auto frame = static_cast<double>(o.frame);
  for (Index at = 0; at < o.frame; ++at) {
    const double cosine = std::cos(2 * std::numbers::pi * static_cast<double>(at) / frame);
    window_.push_back(static_cast<float>(o.window_mean - (1 - o.window_mean) * cosine));
  }
  for (const MelBand& band : o.bands) {
    Weights& weights = weights_.emplace_back();
    for (Index bin = 0; bin <= o.frame / 2; ++bin) {
      const double hz = static_cast<double>(bin * o.sample_rate) / frame;
      if (hz <= band.low || hz >= band.high) continue;
      if (weights.of_bins.empty()) weights.first = bin;
      const double share =
          std::min((hz - band.low) / (band.centre - band.low), (band.high - hz) / (band.high - band.centre));
      weights.of_bins.push_back(static_cast<float>(band.peak * share));
    }
  }
}

LAMINA_BODY void LogMel::fill_frame(std::span<float> frame, std::span<const float> samples, Index centre) const {
  const Index last = std::ssize(samples) - 1;
  for (Index at = 0; at < options_.frame; ++at) {
    Index source = centre - options_.frame / 2 + at;
    if (options_.reflect) source = source > last ? 2 * last - source : std::abs(source);
    frame[at] = source < 0 || source > last ? 0.0F : samples[source] * window_[at];
  }
}

LAMINA_BODY HostTensor<> LogMel::operator()(std::span<const float> samples) const {
  const LogMelOptions& o = options_;
  const Index least = std::max(o.reflect ? o.frame / 2 + 1 : 1, o.drop_last ? o.hop : 1);
  if (std::ssize(samples) < least)
    throw InputError("a clip of ", samples.size(), " samples is too short; the least is ", least);
  HostTensor<> features(std::ssize(samples) / o.hop + (o.drop_last ? 0 : 1), std::ssize(o.bands));
  Eigen::FFT<float> fourier;
  fourier.SetFlag(Eigen::FFT<float>::HalfSpectrum);
  std::vector<float> frame(o.frame);
  std::vector<std::complex<float>> spectrum(o.frame);
  for (Index row = 0; row < features.rows(); ++row) {
    fill_frame(frame, samples, row * o.hop);
    fourier.fwd(spectrum.data(), frame.data(), o.frame);
    std::ranges::transform(weights_, features.row(row).begin(), [&](const Weights& band) {
      float power = 0.0F;
      for (Index bin = band.first; const float weight : band.of_bins) {
        const std::complex<float> value = spectrum[bin++];
        power += weight * (value.real() * value.real() + value.imag() * value.imag());
      }
      return std::log10(std::max(power, 1e-10F));
    });
  }
  const float floor = std::ranges::max(features.span()) - o.range;
  for (float& value : features.span()) value = std::max(value, floor);
  return features;
}

}  // namespace lamina
