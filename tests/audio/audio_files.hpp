#pragma once

#include <cmath>
#include <filesystem>
#include <numbers>
#include <vector>

#include <doctest/doctest.h>
#include <sndfile.h>

#include <lamina/core/types.hpp>

namespace lamina::test {

/// A sine that fades in and out, so that resampling has no edge to ring at.
inline std::vector<float> tone(Index rate, double hertz = 440.0, double seconds = 1.0) {
  std::vector<float> samples(std::llround(seconds * static_cast<double>(rate)));
  for (std::size_t at = 0; at < samples.size(); ++at) {
    const double angle = std::numbers::pi * static_cast<double>(at) / static_cast<double>(rate);
    samples[at] = static_cast<float>(0.5 * std::pow(std::sin(angle / seconds), 2) * std::sin(2 * hertz * angle));
  }
  return samples;
}

/// Channels of different loudness whose mean is `samples`, written by libsndfile itself.
inline void save(const std::filesystem::path& path, int format, const std::vector<float>& samples, int rate = 16000,
                 int channels = 1) {
  std::vector<float> frames;
  for (const float sample : samples) {
    for (int channel = 1; channel <= channels; ++channel) {
      frames.push_back(sample * static_cast<float>(2 * channel) / static_cast<float>(channels + 1));
    }
  }
  SF_INFO info{.samplerate = rate, .channels = channels, .format = format};
  SNDFILE* file = sf_open(path.c_str(), SFM_WRITE, &info);
  REQUIRE_MESSAGE(file != nullptr, std::string(sf_strerror(nullptr)));
  CHECK(sf_write_float(file, frames.data(), std::ssize(frames)) == std::ssize(frames));
  sf_close(file);
}

}  // namespace lamina::test
