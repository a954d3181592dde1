#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <lamina/audio/detail/file_source.hpp>
#include <lamina/audio/detail/rate.hpp>
#include <lamina/audio/detail/source.hpp>
#include <lamina/audio/reader.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina {

LAMINA_BODY AudioReader::AudioReader(const std::filesystem::path& path, Index rate)
    : AudioReader(std::make_unique<detail::FileSource>(path), rate) {}

LAMINA_BODY AudioReader::AudioReader(RawPcm input, Index rate)
    : AudioReader(std::make_unique<detail::RawSource>(std::move(input), rate), rate) {}

LAMINA_BODY AudioReader::AudioReader(std::unique_ptr<detail::AudioSource> source, Index rate)
    : source_(std::move(source)), rate_(detail::checked_rate(rate)), resampler_(make_resampler()) {}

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

LAMINA_BODY const std::string& AudioReader::name() const { return source_->name; }

LAMINA_BODY std::optional<Index> AudioReader::length() const {
  if (!source_->length) return std::nullopt;
  return std::llround(static_cast<double>(*source_->length) * static_cast<double>(rate_) /
                      static_cast<double>(source_->rate));
}

LAMINA_BODY Resampler AudioReader::make_resampler() const {
  try {
    return {source_->rate, rate_};
  } catch (const InputError& error) {
    throw FileError(name(), ": ", error.what());
  }
}

LAMINA_BODY bool AudioReader::refill(std::size_t wanted) {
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

LAMINA_BODY std::vector<float> read_audio(const std::filesystem::path& path, Index rate) {
  return AudioReader(path, rate).read_at_most(std::numeric_limits<Index>::max());
}

}  // namespace lamina
