#pragma once

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <span>

#include <sndfile.h>

#include <lamina/audio/detail/sound_file.hpp>
#include <lamina/core/detail/output_file.hpp>
#include <lamina/core/types.hpp>

namespace lamina::detail {

/// The header of a 16-bit mono WAV whose sizes mean "to the end". libsndfile can only write one that it later mends.
inline std::array<std::uint32_t, 11> streamed_wav_header(std::uint32_t rate) {
  const auto word = [](const char* text) -> std::uint32_t {
    return text[0] | text[1] << 8 | text[2] << 16 | text[3] << 24;
  };
  constexpr std::uint32_t unknown = 0xFFFFFFFF;
  constexpr std::uint32_t pcm_mono = 1 | 1 << 16;
  constexpr std::uint32_t bytes_and_bits = 2 | 16 << 16;
  return {word("RIFF"), unknown,  word("WAVE"),   word("fmt "), 16,     pcm_mono,
          rate,         2 * rate, bytes_and_bits, word("data"), unknown};
}

/// Lets libsndfile write FLAC to a descriptor without seeking. The encoder's closing corrections are dropped, which
/// leaves the length and the checksum in the header at "unknown". It must outlive the file that it opens.
class SoundStream {
 public:
  explicit SoundStream(int descriptor) : descriptor_(descriptor) {}

  SoundFile open(SF_INFO& info) {
    SF_VIRTUAL_IO calls{length, seek, nullptr, write, tell};
    return SoundFile(sf_open_virtual(&calls, SFM_WRITE, &info, this));
  }

  /// The errno of a write that failed, or 0.
  int failure() const { return failure_; }

 private:
  static SoundStream& of(void* self) { return *static_cast<SoundStream*>(self); }

  static sf_count_t length(void* self) { return of(self).written_; }

  static sf_count_t tell(void* self) { return of(self).position_; }

  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    return of(self).position_ = offset + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tell(self) : length(self));
  }

  static sf_count_t write(const void* bytes, sf_count_t count, void* self) {
    SoundStream& stream = of(self);
    if (stream.position_ == stream.written_) {
      if (!write_all(stream.descriptor_, {static_cast<const std::byte*>(bytes), static_cast<std::size_t>(count)})) {
        stream.failure_ = errno;
        return 0;
      }
      stream.written_ += count;
    }
    stream.position_ += count;
    return count;
  }

  int descriptor_;
  Index position_ = 0;
  Index written_ = 0;
  int failure_ = 0;
};

}  // namespace lamina::detail
