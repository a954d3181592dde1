#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <numbers>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sndfile.h>
#include <unistd.h>

#include <lamina/audio/reader.hpp>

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

struct Format {
  const char* name;
  int code;
  double error;
};

inline constexpr int kWav16 = SF_FORMAT_WAV | SF_FORMAT_PCM_16;
inline constexpr std::array kFormats{Format{"8.wav", SF_FORMAT_WAV | SF_FORMAT_PCM_U8, 1e-2},
                                     Format{"16.wav", kWav16, 1e-4},
                                     Format{"24.wav", SF_FORMAT_WAVEX | SF_FORMAT_PCM_24, 1e-5},
                                     Format{"32.wav", SF_FORMAT_WAV | SF_FORMAT_PCM_32, 1e-5},
                                     Format{"float.wav", SF_FORMAT_WAV | SF_FORMAT_FLOAT, 1e-5},
                                     Format{"double.wav", SF_FORMAT_WAV | SF_FORMAT_DOUBLE, 1e-5},
                                     Format{"ulaw.wav", SF_FORMAT_WAV | SF_FORMAT_ULAW, 2e-2},
                                     Format{"a.rf64", SF_FORMAT_RF64 | SF_FORMAT_PCM_16, 1e-4},
                                     Format{"a.w64", SF_FORMAT_W64 | SF_FORMAT_PCM_16, 1e-4},
                                     Format{"a.aiff", SF_FORMAT_AIFF | SF_FORMAT_PCM_16, 1e-4},
                                     Format{"a.au", SF_FORMAT_AU | SF_FORMAT_PCM_16, 1e-4},
                                     Format{"a.caf", SF_FORMAT_CAF | SF_FORMAT_PCM_16, 1e-4},
                                     Format{"a.flac", SF_FORMAT_FLAC | SF_FORMAT_PCM_16, 1e-4},
                                     Format{"a.ogg", SF_FORMAT_OGG | SF_FORMAT_VORBIS, 5e-2},
                                     Format{"a.opus", SF_FORMAT_OGG | SF_FORMAT_OPUS, 5e-2},
                                     Format{"a.mp3", SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III, 5e-2}};

/// A pipe that holds `bytes`, and stays open for writing unless `ends`.
class FilledPipe {
 public:
  FilledPipe(std::string_view bytes, bool ends) {
    REQUIRE(::pipe(ends_.data()) == 0);
    REQUIRE(::fcntl(ends_[1], F_SETPIPE_SZ, std::max<int>(1 << 16, std::ssize(bytes))) > 0);
    add(bytes);
    if (ends) ::close(std::exchange(ends_[1], -1));
  }
  FilledPipe(const FilledPipe&) = delete;
  FilledPipe& operator=(const FilledPipe&) = delete;
  ~FilledPipe() {
    for (const int end : ends_) ::close(end);
  }

  void add(std::string_view bytes) const {
    REQUIRE(::write(ends_[1], bytes.data(), bytes.size()) == std::ssize(bytes));
  }
  RawPcm raw() const { return {ends_[0], "the pipe"}; }
  std::string path() const { return "/dev/fd/" + std::to_string(ends_[0]); }

 private:
  std::array<int, 2> ends_{};
};

/// Collects notices.
struct Heard {
  AudioOptions options(bool allow_short = false) {
    return {allow_short, [this](std::string_view line) { lines.emplace_back(line); }};
  }

  bool only(std::string_view words) const { return lines.size() == 1 && lines[0].find(words) != std::string::npos; }

  std::vector<std::string> lines;
};

}  // namespace lamina::test
