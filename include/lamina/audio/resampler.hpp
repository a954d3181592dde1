#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include <soxr.h>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>

namespace lamina {
namespace detail {

inline Index checked_rate(Index rate) {
  constexpr Index least = 100;
  constexpr Index most = 1'000'000;
  if (rate < least || rate > most) {
    throw InputError("a sample rate must be from ", least, " to ", most, " Hz, not ", rate);
  }
  return rate;
}

}  // namespace detail

/// Changes the rate of one mono stream. The output is not shifted in time, and n samples give n * to / from, rounded.
class Resampler {
 public:
  Resampler(Index from_rate, Index to_rate) {
    if (detail::checked_rate(from_rate) == detail::checked_rate(to_rate)) return;
    soxr_error_t error = nullptr;
    filter_.reset(soxr_create(static_cast<double>(from_rate), static_cast<double>(to_rate), 1, &error, nullptr, nullptr,
                              nullptr));
    check(error);
  }

  /// Appends to `output` the samples that `input` completes.
  void push(std::span<const float> input, std::vector<float>& output) {
    if (!filter_) output.insert(output.end(), input.begin(), input.end());
    if (filter_ && !input.empty()) drain(input, output);
  }

  /// Ends the stream, and appends the samples that the filter still holds.
  void finish(std::vector<float>& output) {
    if (filter_) drain({}, output);
  }

 private:
  static void check(soxr_error_t error) {
    if (error != nullptr) throw ResourceError("cannot resample: ", error);
  }

  /// soxr takes a null input for the end of the stream.
  void drain(std::span<const float> input, std::vector<float>& output) {
    constexpr std::size_t room = 4096;
    for (std::size_t made = room; made == room || !input.empty();) {
      const std::size_t start = output.size();
      std::size_t used = 0;
      output.resize(start + room);
      check(soxr_process(filter_.get(), input.data(), input.size(), &used, output.data() + start, room, &made));
      output.resize(start + made);
      input = input.subspan(used);
    }
  }

  std::unique_ptr<soxr, void (*)(soxr_t)> filter_{nullptr, soxr_delete};
};

}  // namespace lamina
