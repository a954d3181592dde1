#pragma once

#include <memory>
#include <span>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>

struct soxr;  // NOLINT(readability-identifier-naming): libsoxr's name.

namespace lamina {

/// Changes the rate of one mono stream. The output is not shifted in time, and n samples give n * to / from, rounded.
class Resampler {
 public:
  /// Each rate is from 100 Hz to 1 MHz. With equal rates the samples pass unchanged.
  Resampler(Index from_rate, Index to_rate);

  /// Appends to `output` the samples that `input` completes.
  void push(std::span<const float> input, std::vector<float>& output);

  /// Ends the stream, and appends the samples that the filter still holds.
  void finish(std::vector<float>& output);

 private:
  void drain(std::span<const float> input, std::vector<float>& output);

  std::unique_ptr<soxr, void (*)(soxr*)> filter_;  // Null if the rates are equal.
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/audio/resampler.ipp>
#endif
