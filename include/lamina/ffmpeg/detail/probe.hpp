#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <lamina/audio/detail/byte_input.hpp>
#include <lamina/ffmpeg/detail/libav.hpp>

namespace lamina::detail {

/// What FFmpeg takes some bytes for. It sees no name, so an extension never decides.
struct Guess {
  const AVInputFormat* format = nullptr;
  int score = 0;
  bool tagged = false;  // An ID3 tag comes first, so the bytes are no raw samples.

  static Guess of(std::string_view bytes) {
    std::string padded(bytes);
    padded.append(AVPROBE_PADDING_SIZE, '\0');
    const AVProbeData data{"", reinterpret_cast<unsigned char*>(padded.data()), static_cast<int>(bytes.size()),
                           nullptr};
    Guess guess;
    guess.format = av_probe_input_format3(&data, 1, &guess.score);
    // This probe counts bytes that recur at the distance of a packet, as a tone's do, wherever they start.
    if (guess.is("mpegts") && bytes[0] != 'G' && bytes.find('G') != 4) return {};
    return guess;
  }

  /// Whether the format has one of these comma-separated names.
  bool is(const char* names) const { return format != nullptr && av_match_list(format->name, names, ',') > 0; }

  /// Enough to read a file that cannot be raw samples.
  bool likely() const {
    return format != nullptr && (tagged || score > (is(common) ? AVPROBE_SCORE_RETRY - 1 : AVPROBE_SCORE_EXTENSION));
  }

  /// Enough to overrule raw samples. Rarer formats have loose probes, which a tone or a constant can satisfy.
  bool sure() const { return format != nullptr && (tagged || (is(common) && score > AVPROBE_SCORE_EXTENSION)); }

 private:
  static constexpr const char* common =
      "aac,ac3,aiff,amr,ape,asf,au,avi,caf,concat,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,nut,ogg,tta,"
      "voc,w64,wav,wv";
};

/// The most that is probed of input that may be raw samples.
inline constexpr std::size_t most_probed_raw = 1 << 16;

/// Reads until FFmpeg is sure, and goes back to the start. Input that `may_be_raw` may be live, so its time is short.
inline Guess probe(ByteInput& input, bool may_be_raw) {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t least = 64;  // Holds the mark of any container.
  constexpr std::chrono::milliseconds patience(40);
  input.keep(true);
  std::string bytes;
  std::optional<Clock::time_point> deadline;
  Guess guess;
  bool tagged = false;
  const auto in_time = [&] {
    if (!may_be_raw || tagged || bytes.size() < least) return true;
    return input.arrives_within(std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now()));
  };
  std::size_t probed = 0;
  while (!guess.sure()) {
    const std::size_t start = bytes.size();
    const std::size_t most = tagged ? 16 << 20 : may_be_raw ? most_probed_raw : 1 << 20;  // A tag may hold pictures.
    const std::size_t room = in_time() ? std::min(std::clamp<std::size_t>(start, 2048, 1 << 16), most - start) : 0;
    bytes.resize(start + room);
    bytes.resize(start + input.read_some(std::span(bytes).subspan(start)));
    input.check();
    if (!deadline) deadline = Clock::now() + patience;
    const bool last = bytes.size() == start;
    if (probed < least) {
      const Guess first = Guess::of(std::string_view(bytes).substr(0, 16));  // Only a tag scores so high so soon.
      tagged = first.is("mp3") && first.score >= AVPROBE_SCORE_EXTENSION / 4;
    }
    if (bytes.size() > probed && (last || probed < least || bytes.size() > probed + probed / 2)) {
      guess = Guess::of(bytes);
      probed = bytes.size();
    }
    if (last) break;
  }
  input.seek(0);
  if (tagged && !guess.likely()) guess.format = av_find_input_format("mp3");
  guess.tagged = tagged;
  return guess;
}

}  // namespace lamina::detail
