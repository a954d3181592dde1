#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include <sndfile.h>
#include <strings.h>

#include <lamina/audio/detail/sound_file.hpp>
#include <lamina/audio/raw_pcm.hpp>
#include <lamina/audio/resampler.hpp>
#include <lamina/core/detail/output_file.hpp>

namespace lamina {

/// Writes mono 16-bit audio in chunks. Samples are clamped to [-1, 1], multiplied by 32767 and rounded.
class AudioWriter {
 public:
  /// WAV or FLAC, by the extension. The file appears at finish(); without that, an older file stays as it was.
  AudioWriter(const std::filesystem::path& path, Index rate) : name_(path.string()) {
    SF_INFO info{};
    info.samplerate = static_cast<int>(detail::checked_rate(rate));
    info.channels = 1;
    info.format = container(path) | SF_FORMAT_PCM_16;
    output_ = std::make_unique<detail::OutputFile>(path);
    file_ = detail::open_sound_file(output_->descriptor(), SFM_WRITE, info);
    if (!file_) fail(sf_strerror(nullptr));
    if ((info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_WAV) limit_ = (Index{1} << 31) - 32;
    sf_command(file_.get(), SFC_UPDATE_HEADER_NOW, nullptr, 0);  // Or a FLAC file of no samples has no header.
  }

  /// Every write() has reached the descriptor when it returns.
  explicit AudioWriter(RawPcm output) : name_(std::move(output.name)), descriptor_(output.descriptor) {}

  /// A chunk with a NaN in it is an InputError, and none of it is written.
  void write(std::span<const float> samples) {
    if (closed_) throw InputError(name_, ": written to after it was finished or had failed");
    const auto nan = std::ranges::find_if(samples, [](float sample) { return std::isnan(sample); });
    if (nan != samples.end()) throw InputError(name_, ": sample ", position_ + (nan - samples.begin()), " is NaN");
    if (std::ssize(samples) > limit_ - position_) fail("a WAV file holds 4 GB at most; use FLAC");
    std::array<std::int16_t, 4096> block;
    while (!samples.empty()) {
      const std::size_t count = std::min(samples.size(), block.size());
      for (std::size_t i = 0; i < count; ++i) {
        block[i] = static_cast<std::int16_t>(std::lrint(std::clamp(samples[i], -1.0F, 1.0F) * 32767.0F));
      }
      put({block.data(), count});
      samples = samples.subspan(count);
    }
  }

  /// Completes the file and gives it its name.
  void finish() {
    if (std::exchange(closed_, true)) throw InputError(name_, ": finished twice, or after it had failed");
    if (!file_) return;
    errno = 0;  // libsndfile does not report a failure to write FLAC's last frames.
    const int status = sf_close(file_.release());
    if (errno == ENOSPC || errno == EFBIG || errno == EDQUOT || errno == EIO) fail(detail::system_message());
    if (status != SF_ERR_NO_ERROR) fail(sf_error_number(status));
    output_->commit();
  }

  /// The samples written so far.
  Index position() const { return position_; }

 private:
  static_assert(std::endian::native == std::endian::little);

  static int container(const std::filesystem::path& path) {
    const auto named = [&](const char* extension) { return ::strcasecmp(path.extension().c_str(), extension) == 0; };
    if (named(".flac")) return SF_FORMAT_FLAC;
    std::error_code ignored;
    if (named(".wav") || std::filesystem::is_character_file(path, ignored)) return SF_FORMAT_WAV;
    throw InputError(path, ": the name of an audio file to write must end in .wav or .flac");
  }

  [[noreturn]] void fail(const std::string& reason) {
    closed_ = true;
    throw FileError(name_, ": cannot write: ", reason);
  }

  void put(std::span<const std::int16_t> block) {
    if (file_ && sf_write_short(file_.get(), block.data(), std::ssize(block)) != std::ssize(block)) {
      fail(sf_strerror(file_.get()));
    }
    if (!file_ && !detail::write_all(descriptor_, std::as_bytes(block))) fail(detail::system_message());
    position_ += std::ssize(block);
  }

  std::string name_;
  int descriptor_ = -1;
  std::unique_ptr<detail::OutputFile> output_;
  detail::SoundFile file_;
  Index position_ = 0;
  Index limit_ = INT64_MAX;
  bool closed_ = false;
};

/// A whole WAV or FLAC file.
inline void write_audio(const std::filesystem::path& path, std::span<const float> samples, Index rate) {
  AudioWriter writer(path, rate);
  writer.write(samples);
  writer.finish();
}

}  // namespace lamina
