#pragma once

#include <cstddef>

#include <soxr.h>

#include <lamina/audio/detail/rate.hpp>
#include <lamina/audio/resampler.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina {
namespace detail {

inline void check_soxr(soxr_error_t error) {
  if (error != nullptr) throw ResourceError("cannot resample: ", error);
}

}  // namespace detail

LAMINA_BODY Resampler::Resampler(Index from_rate, Index to_rate) : filter_(nullptr, soxr_delete) {
  if (detail::checked_rate(from_rate) == detail::checked_rate(to_rate)) return;
  soxr_error_t error = nullptr;
  filter_.reset(
      soxr_create(static_cast<double>(from_rate), static_cast<double>(to_rate), 1, &error, nullptr, nullptr, nullptr));
  detail::check_soxr(error);
}

LAMINA_BODY void Resampler::push(std::span<const float> input, std::vector<float>& output) {
  if (!filter_) output.insert(output.end(), input.begin(), input.end());
  if (filter_ && !input.empty()) drain(input, output);
}

LAMINA_BODY void Resampler::finish(std::vector<float>& output) {
  if (filter_) drain({}, output);
}

// soxr takes a null input for the end of the stream.
LAMINA_BODY void Resampler::drain(std::span<const float> input, std::vector<float>& output) {
  constexpr std::size_t room = 4096;
  for (std::size_t made = room; made == room || !input.empty();) {
    const std::size_t start = output.size();
    std::size_t used = 0;
    output.resize(start + room);
    detail::check_soxr(
        soxr_process(filter_.get(), input.data(), input.size(), &used, output.data() + start, room, &made));
    output.resize(start + made);
    input = input.subspan(used);
  }
}

}  // namespace lamina
