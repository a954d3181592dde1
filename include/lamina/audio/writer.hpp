#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include <lamina/audio/raw_pcm.hpp>
#include <lamina/audio/resampler.hpp>

namespace lamina {

/// Writes mono 16-bit audio in chunks. Samples are clamped to [-1, 1], multiplied by 32767 and rounded.
class AudioWriter {
 public:
  /// WAV or FLAC, by the extension. The file appears at finish(); without that, an older file stays as it was.
  /// A pipe or a device is written as the samples come, with no length in the header: FLAC by that extension, else WAV.
  AudioWriter(const std::filesystem::path& path, Index rate);

  /// Every write() has reached the descriptor when it returns.
  explicit AudioWriter(RawPcm output);

  AudioWriter(AudioWriter&&) noexcept;
  AudioWriter& operator=(AudioWriter&&) noexcept;
  ~AudioWriter();

  /// A chunk with a NaN in it is an InputError, and none of it is written.
  void write(std::span<const float> samples);

  /// Completes the file and gives it its name.
  void finish();

  /// The samples written so far.
  Index position() const { return position_; }

 private:
  struct File;

  [[noreturn]] void fail(const std::string& reason);
  void put(std::span<const std::int16_t> block);

  std::string name_;
  int descriptor_ = -1;         // Takes the samples as they are, unless libsndfile encodes them.
  std::unique_ptr<File> file_;  // Null for RawPcm.
  Index position_ = 0;
  Index limit_ = INT64_MAX;
  bool closed_ = false;
};

/// A whole WAV or FLAC file.
void write_audio(const std::filesystem::path& path, std::span<const float> samples, Index rate);

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/audio/writer.ipp>
#endif
