#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/audio/detail/file_source.hpp>
#include <lamina/audio/detail/source.hpp>
#include <lamina/audio/raw_pcm.hpp>
#include <lamina/audio/resampler.hpp>

namespace lamina {

/// Reads audio in chunks, as mono floats at a given rate. Its memory does not grow with the length.
/// Input that is empty, cut off, not audio or not finite is a FileError, from the constructor or from read().
class AudioReader {
 public:
  /// Any format, rate and channel count that libsndfile reads.
  AudioReader(const std::filesystem::path& path, Index rate)
      : AudioReader(std::make_unique<detail::FileSource>(path), rate) {}

  /// Samples that are already at `rate`. A read takes no more bytes from the descriptor than it returns.
  AudioReader(RawPcm input, Index rate)
      : AudioReader(std::make_unique<detail::RawSource>(std::move(input), rate), rate) {}

  /// Fills `samples` and returns their number, which is less than asked only at the end.
  Index read(std::span<float> samples) {
    std::size_t filled = 0;
    while (filled < samples.size() && (taken_ < ready_.size() || refill(samples.size() - filled))) {
      const std::size_t count = std::min(samples.size() - filled, ready_.size() - taken_);
      std::copy_n(ready_.data() + taken_, count, samples.data() + filled);
      filled += count;
      taken_ += count;
    }
    position_ += static_cast<Index>(filled);
    if (position_ == 0 && !samples.empty()) throw FileError(name(), ": the audio is empty");
    return static_cast<Index>(filled);
  }

  /// The next `count` samples, or all that are left.
  std::vector<float> read_at_most(Index count) {
    std::vector<float> samples;
    Index filled = 0;
    while (filled == std::ssize(samples) && filled < count) {
      samples.resize(std::min<Index>(count, filled + (1 << 16)));
      filled += read(std::span(samples).subspan(filled));
    }
    samples.resize(filled);
    return samples;
  }

  const std::string& name() const { return source_->name; }
  Index rate() const { return rate_; }
  /// The samples read so far.
  Index position() const { return position_; }
  /// The samples in all, at rate(), if the input says.
  std::optional<Index> length() const {
    if (!source_->length) return std::nullopt;
    return std::llround(static_cast<double>(*source_->length) * static_cast<double>(rate_) /
                        static_cast<double>(source_->rate));
  }

 private:
  AudioReader(std::unique_ptr<detail::AudioSource> source, Index rate)
      : source_(std::move(source)), rate_(detail::checked_rate(rate)), resampler_(make_resampler()) {}

  Resampler make_resampler() const {
    try {
      return {source_->rate, rate_};
    } catch (const InputError& error) {
      throw FileError(name(), ": ", error.what());
    }
  }

  bool refill(std::size_t wanted) {
    ready_.clear();
    taken_ = 0;
    while (ready_.empty() && !ended_) {
      const std::span<const float> block = source_->next(wanted);
      ended_ = block.empty();
      resampler_.push(block, ready_);
      if (ended_) resampler_.finish(ready_);
    }
    return !ready_.empty();
  }

  std::unique_ptr<detail::AudioSource> source_;
  Index rate_;
  Resampler resampler_;
  std::vector<float> ready_;
  std::size_t taken_ = 0;
  Index position_ = 0;
  bool ended_ = false;
};

/// A whole file, as mono floats at `rate`.
inline std::vector<float> read_audio(const std::filesystem::path& path, Index rate) {
  return AudioReader(path, rate).read_at_most(std::numeric_limits<Index>::max());
}

}  // namespace lamina
