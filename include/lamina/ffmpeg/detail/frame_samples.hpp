#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include <lamina/ffmpeg/detail/libav.hpp>

namespace lamina::detail {

template <class Stored>
void interleave_as(const AVFrame& frame, std::vector<float>& samples) {
  constexpr float scale = std::is_integral_v<Stored> ? 1.0F / static_cast<float>(1ULL << (8 * sizeof(Stored) - 1)) : 1;
  constexpr float zero = std::is_unsigned_v<Stored> ? 128 : 0;
  const bool planar = av_sample_fmt_is_planar(static_cast<AVSampleFormat>(frame.format)) != 0;
  const std::size_t planes = planar ? frame.ch_layout.nb_channels : 1;
  for (std::size_t plane = 0; plane < planes; ++plane) {
    const auto* stored = reinterpret_cast<const Stored*>(frame.extended_data[plane]);
    for (std::size_t at = plane; at < samples.size(); at += planes) {
      samples[at] = (static_cast<float>(*stored++) - zero) * scale;
    }
  }
}

/// A decoded frame as interleaved floats, scaled as libsndfile scales them.
inline void interleave(const AVFrame& frame, std::vector<float>& samples) {
  samples.resize(static_cast<std::size_t>(frame.nb_samples) * frame.ch_layout.nb_channels);
  switch (av_get_packed_sample_fmt(static_cast<AVSampleFormat>(frame.format))) {
    case AV_SAMPLE_FMT_U8:
      return interleave_as<std::uint8_t>(frame, samples);
    case AV_SAMPLE_FMT_S16:
      return interleave_as<std::int16_t>(frame, samples);
    case AV_SAMPLE_FMT_S32:
      return interleave_as<std::int32_t>(frame, samples);
    case AV_SAMPLE_FMT_S64:
      return interleave_as<std::int64_t>(frame, samples);
    case AV_SAMPLE_FMT_FLT:
      return interleave_as<float>(frame, samples);
    case AV_SAMPLE_FMT_DBL:
      return interleave_as<double>(frame, samples);
    default:
      throw ResourceError("FFmpeg gave samples of the unknown format ", frame.format);
  }
}

}  // namespace lamina::detail
