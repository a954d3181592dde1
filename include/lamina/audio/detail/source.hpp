#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <unistd.h>

#include <lamina/audio/raw_pcm.hpp>
#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/types.hpp>

namespace lamina::detail {

/// Mono samples at the rate that they were stored at.
class AudioSource {
 public:
  static constexpr std::size_t block = 4096;

  AudioSource() = default;
  AudioSource(const AudioSource&) = delete;
  AudioSource& operator=(const AudioSource&) = delete;
  virtual ~AudioSource() = default;

  /// The next samples, valid until the next call; none at the end. It does not wait for more than `wanted`.
  virtual std::span<const float> next(std::size_t wanted) = 0;

  std::string name;
  Index rate = 0;
  std::optional<Index> length;
};

class RawSource : public AudioSource {
 public:
  RawSource(RawPcm input, Index input_rate) : descriptor_(input.descriptor) {
    name = std::move(input.name);
    rate = input_rate;
  }

  std::span<const float> next(std::size_t wanted) override {
    const std::size_t room = 2 * std::min(wanted, block);
    std::size_t filled = 0;
    while (filled == 0 || filled % 2 != 0) {
      const ssize_t count = ::read(descriptor_, bytes_.data() + filled, room - filled);
      if (count < 0 && errno != EINTR) throw FileError(name, ": cannot read: ", system_message());
      if (count == 0 && filled == 0) return {};
      if (count == 0) throw FileError(name, ": cut off in the middle of a 16-bit sample");
      if (count > 0) filled += count;
    }
    check_start(filled);
    for (std::size_t i = 0; i < filled / 2; ++i) {
      samples_[i] = static_cast<float>(static_cast<std::int16_t>(bytes_[2 * i] | bytes_[2 * i + 1] << 8)) / 32768.0F;
    }
    return {samples_.data(), filled / 2};
  }

 private:
  /// A container would pass for samples, and give noise. `filled` bytes have just been read.
  void check_start(std::size_t filled) {
    using namespace std::string_view_literals;
    constexpr std::size_t telling = 12;
    if (start_.size() == telling) return;
    start_.append(bytes_.begin(), bytes_.begin() + static_cast<Index>(std::min(filled, telling - start_.size())));
    const auto starts = [&](std::string_view mark) { return start_.starts_with(mark); };
    if ((starts("RIFF") && start_.ends_with("WAVE")) ||
        std::ranges::any_of(std::array{"fLaC"sv, "OggS\0"sv, "ID3\3\0"sv, "ID3\4\0"sv}, starts)) {
      throw FileError(name,
                      ": this is an audio file, not raw samples; give its path (/dev/stdin for a pipe), or record",
                      " with arecord -t raw -f S16_LE -r ", rate);
    }
  }

  int descriptor_;
  std::string start_;
  std::array<std::uint8_t, 2 * block> bytes_{};
  std::array<float, block> samples_{};
};

}  // namespace lamina::detail
