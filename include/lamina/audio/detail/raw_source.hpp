#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/audio/detail/source.hpp>

namespace lamina::detail {

/// Mono 16-bit samples with no header.
class RawSource : public AudioSource {
 public:
  /// check_start() is shown the first `telling` bytes as they come.
  RawSource(std::shared_ptr<ByteInput> bytes, Index raw_rate, const AudioOptions& options, std::size_t telling = 12)
      : AudioSource(std::move(bytes), options), telling_(telling) {
    rate = raw_rate;
    start_.reserve(telling);
  }

  std::span<const float> next(std::size_t wanted) override {
    const std::span<char> room(reinterpret_cast<char*>(stored_.data()), 2 * std::min(wanted, block));
    std::size_t filled = input().read_some(room);
    if (filled % 2 != 0) filled += input().read_some(room.subspan(filled, 1));
    input().check();
    if (start_.size() < telling_) {
      start_.append(room.data(), std::min(filled, telling_ - start_.size()));
      check_start(start_, filled == 0 || start_.size() == telling_);
    }
    if (filled % 2 != 0) end_inside("a 16-bit sample");
    for (std::size_t i = 0; i < filled / 2; ++i) samples_[i] = static_cast<float>(stored_[i]) / 32768.0F;
    return {samples_.data(), filled / 2};
  }

 private:
  /// A container would pass for samples, and give noise. libsndfile has no probe, so the common ones are listed.
  virtual void check_start(std::string_view start, bool /*last*/) {
    using namespace std::string_view_literals;
    const auto starts = [&](std::string_view mark) { return start.starts_with(mark); };
    if ((starts("RIFF") && start.ends_with("WAVE")) || start.find("ftyp") == 4 ||
        std::ranges::any_of(std::array{"fLaC"sv, "OggS\0"sv, "ID3\3\0"sv, "ID3\4\0"sv, "\x1A\x45\xDF\xA3"sv}, starts)) {
      fail("this is an audio file, not raw samples; give its path (/dev/stdin for a pipe), convert it with ffmpeg -i",
           " FILE -f s16le -ac 1 -ar ", rate, " -, or record with arecord -t raw -f S16_LE -r ", rate);
    }
  }

  std::size_t telling_;
  std::string start_;
  std::array<std::int16_t, block> stored_{};
  std::array<float, block> samples_{};
};

}  // namespace lamina::detail
