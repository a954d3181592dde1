#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <lamina/audio/options.hpp>
#include <lamina/audio/raw_pcm.hpp>
#include <lamina/audio/resampler.hpp>

namespace lamina {

class AudioReader;

namespace detail {
class AudioSource;
class Downmix;
AudioReader reader_of(std::unique_ptr<AudioSource> source, Index rate);
}  // namespace detail

/// Reads audio in chunks, as mono floats at a given rate. Its memory does not grow with the length.
/// Input that is empty, cut off, not audio or not finite is a FileError, from the constructor or from read().
class AudioReader {
 public:
  /// Any format, rate and channel count that libsndfile reads.
  AudioReader(const std::filesystem::path& path, Index rate, const AudioOptions& options = {});

  /// Samples that are already at `rate`. A read takes no more bytes from the descriptor than it returns.
  AudioReader(RawPcm input, Index rate, const AudioOptions& options = {});

  AudioReader(AudioReader&&) noexcept;
  AudioReader& operator=(AudioReader&&) noexcept;
  ~AudioReader();

  /// Fills `samples` and returns their number, which is less than asked only at the end.
  Index read(std::span<float> samples);

  /// The next `count` samples, or all that are left.
  std::vector<float> read_at_most(Index count);

  /// What errors call the input: its path, or RawPcm::name.
  const std::string& name() const;
  /// The samples a second that read() gives.
  Index rate() const { return rate_; }
  /// The samples read so far.
  Index position() const { return position_; }
  /// The samples in all, at rate(), if the input says.
  std::optional<Index> length() const;

 private:
  friend AudioReader detail::reader_of(std::unique_ptr<detail::AudioSource> source, Index rate);

  AudioReader(std::unique_ptr<detail::AudioSource> source, Index rate);

  Resampler make_resampler() const;
  void end_stretch();
  bool refill(std::size_t wanted);

  std::unique_ptr<detail::AudioSource> source_;
  std::unique_ptr<detail::Downmix> downmix_;
  Index rate_;
  Index source_rate_;
  std::optional<Index> length_;
  Resampler resampler_;
  std::vector<float> mono_;
  std::vector<float> ready_;
  std::size_t taken_ = 0;
  Index position_ = 0;
  bool ended_ = false;
};

/// A whole file, as mono floats at `rate`.
std::vector<float> read_audio(const std::filesystem::path& path, Index rate, const AudioOptions& options = {});

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/audio/reader.ipp>
#endif
