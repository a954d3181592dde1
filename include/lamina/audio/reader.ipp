#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <lamina/audio/detail/downmix.hpp>
#include <lamina/audio/detail/file_source.hpp>
#include <lamina/audio/detail/rate.hpp>
#include <lamina/audio/detail/raw_source.hpp>
#include <lamina/audio/reader.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina {

LAMINA_BODY AudioReader detail::reader_of(std::unique_ptr<AudioSource> source, Index rate) {
  return {std::move(source), rate};
}

LAMINA_BODY AudioReader::AudioReader(const std::filesystem::path& path, Index rate, const AudioOptions& options)
    : AudioReader(std::make_unique<detail::FileSource>(std::make_shared<detail::ByteInput>(path), options), rate) {}

LAMINA_BODY AudioReader::AudioReader(RawPcm input, Index rate, const AudioOptions& options)
    : AudioReader(
          std::make_unique<detail::RawSource>(std::make_shared<detail::ByteInput>(std::move(input)), rate, options),
          rate) {}

LAMINA_BODY AudioReader::AudioReader(std::unique_ptr<detail::AudioSource> source, Index rate)
    : source_(std::move(source)),
      downmix_(std::make_unique<detail::Downmix>(*source_)),
      rate_(detail::checked_rate(rate)),
      source_rate_(source_->rate),
      resampler_(make_resampler()) {
  downmix_->start();
  if (!source_->length) return;
  length_ = std::llround(static_cast<double>(*source_->length) * static_cast<double>(rate_) /
                         static_cast<double>(source_rate_));
}

LAMINA_BODY AudioReader::AudioReader(AudioReader&&) noexcept = default;
LAMINA_BODY AudioReader& AudioReader::operator=(AudioReader&&) noexcept = default;
LAMINA_BODY AudioReader::~AudioReader() = default;

LAMINA_BODY Index AudioReader::read(std::span<float> samples) {
  std::size_t filled = 0;
  while (filled < samples.size() && (taken_ < ready_.size() || refill(samples.size() - filled))) {
    const std::size_t count = std::min(samples.size() - filled, ready_.size() - taken_);
    std::copy_n(ready_.data() + taken_, count, samples.data() + filled);
    filled += count;
    taken_ += count;
  }
  position_ += static_cast<Index>(filled);
  if (position_ == 0 && !samples.empty()) throw FileError(name(), ": the audio is empty");
  if (length_ && (filled < samples.size() || position_ > *length_)) length_ = position_;  // A header's may be rough.
  return static_cast<Index>(filled);
}

LAMINA_BODY std::vector<float> AudioReader::read_at_most(Index count) {
  std::vector<float> samples;
  Index filled = 0;
  while (filled == std::ssize(samples) && filled < count) {
    samples.resize(std::min<Index>(count, filled + (1 << 16)));
    filled += read(std::span(samples).subspan(filled));
  }
  samples.resize(filled);
  return samples;
}

LAMINA_BODY const std::string& AudioReader::name() const { return source_->name(); }

LAMINA_BODY std::optional<Index> AudioReader::length() const { return length_; }

LAMINA_BODY Resampler AudioReader::make_resampler() const {
  try {
    return {source_->rate, rate_};
  } catch (const InputError& error) {
    throw FileError(name(), ": ", error.what());
  }
}

// Drains the samples of one rate and channel count.
LAMINA_BODY void AudioReader::end_stretch() {
  mono_.clear();
  downmix_->finish(mono_);
  resampler_.push(mono_, ready_);
  resampler_.finish(ready_);
}

LAMINA_BODY bool AudioReader::refill(std::size_t wanted) {
  ready_.clear();
  taken_ = 0;
  while (ready_.empty() && !ended_) {
    const std::span<const float> frames = source_->next(wanted);
    ended_ = frames.empty();
    if (ended_) {
      end_stretch();
      break;
    }
    if (source_->rate != source_rate_ || source_->channels != downmix_->channels()) {
      end_stretch();
      resampler_ = make_resampler();
      source_rate_ = source_->rate;
      downmix_->start();
    }
    mono_.clear();
    downmix_->push(frames, mono_);
    resampler_.push(mono_, ready_);
  }
  return !ready_.empty();
}

LAMINA_BODY std::vector<float> read_audio(const std::filesystem::path& path, Index rate, const AudioOptions& options) {
  return AudioReader(path, rate, options).read_at_most(std::numeric_limits<Index>::max());
}

}  // namespace lamina
