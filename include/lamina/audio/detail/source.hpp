#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <lamina/audio/detail/byte_input.hpp>
#include <lamina/audio/options.hpp>
#include <lamina/core/notice.hpp>
#include <lamina/core/types.hpp>

namespace lamina::detail {

inline constexpr const char* joined_streams =
    "several streams are joined in this file; convert it to one with ffmpeg -i FILE out.wav, or if that stops early, "
    "join the parts with ffmpeg -i A -i B -filter_complex concat=v=0:a=1 out.wav";

/// Decoded audio, with the channels and the rate that it was stored with.
class AudioSource {
 public:
  static constexpr std::size_t block = 4096;
  static constexpr Index most_channels = 1024;

  AudioSource(std::shared_ptr<ByteInput> input, AudioOptions options)
      : input_(std::move(input)), options_(std::move(options)) {}
  AudioSource(const AudioSource&) = delete;
  AudioSource& operator=(const AudioSource&) = delete;
  virtual ~AudioSource() = default;

  /// The next frames, interleaved and valid until the next call; none at the end. It waits for no more than `wanted`
  /// frames, or one packet. `rate` and `channels` then describe them.
  virtual std::span<const float> next(std::size_t wanted) = 0;

  const std::string& name() const { return input_->name(); }

  void notify(const auto&... parts) const { tell(options_.notice, name(), ": ", parts...); }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    input_->fail(parts...);
  }

  Index rate = 0;
  Index channels = 1;
  std::optional<Index> length;  // In frames, at the first rate.

 protected:
  ByteInput& input() const { return *input_; }

  [[noreturn]] void fail_joined() const { input_->fail(joined_streams); }

  /// Throws unless an input that holds only `present` of its `promised` frames may be read.
  void check_shortfall(Index present, Index promised) const {
    constexpr Index most_seconds = 5;
    const Index missing = promised - present;
    const bool little = missing <= most_seconds * rate && missing * 10 < promised;
    if (!options_.allow_short || present == 0 || !(little || input_->live())) {
      fail("cut off after ", present, " of ", promised, " samples");
    }
  }

  /// The input has ended before the length that it states.
  void end_short(Index present, Index promised) const {
    check_shortfall(present, promised);
    notify("shorter than its header says; read ", present, " of ", promised, " samples");
  }

  /// The input states no length, and has ended inside a `unit`, such as a packet.
  void end_inside(const char* unit) const {
    if (!options_.allow_short) fail("cut off in the middle of ", unit);
    notify("ends in the middle of ", unit, "; read as far as it goes");
  }

  /// The input states no length, and lacks the mark that its format ends with.
  void end_without_mark() const {
    if (!options_.allow_short) fail("cut off: the stream has no end mark");
    notify("the stream has no end mark; read as far as it goes");
  }

 private:
  std::shared_ptr<ByteInput> input_;
  AudioOptions options_;
};

}  // namespace lamina::detail
