#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include <lamina/audio/detail/source.hpp>

namespace lamina::detail {

/// Turns a source's frames into finite mono samples: the mean of the channels, or the loudest while they cancel.
/// It judges windows of 20 ms at fixed places, so the result does not depend on how the frames arrive.
class Downmix {
 public:
  explicit Downmix(const AudioSource& source) : source_(source) {}

  /// Begins a stretch with the source's present rate and channels. finish() must have ended the one before.
  void start() {
    if (source_.channels < 1 || source_.channels > AudioSource::most_channels) {
      source_.fail("audio must have from 1 to ", AudioSource::most_channels, " channels, not ", source_.channels);
    }
    channels_ = source_.channels;
    window_ = std::clamp<std::size_t>(source_.rate / 50, 64, AudioSource::block) * channels_;
    energies_.assign(channels_, 0.0);
    chosen_.reset();
    forget();
  }

  Index channels() const { return static_cast<Index>(channels_); }

  /// Appends to `mono` the samples that `frames` settle.
  void push(std::span<const float> frames, std::vector<float>& mono) {
    check_finite(frames);
    if (channels_ == 1) {
      mono.insert(mono.end(), frames.begin(), frames.end());
      return;
    }
    while (!frames.empty()) {
      const std::span<const float> part = frames.first(std::min(frames.size(), judged_ + window_ - held_.size()));
      held_.insert(held_.end(), part.begin(), part.end());
      frames = frames.subspan(part.size());
      if (held_.size() == judged_ + window_) judge(false, mono);
    }
  }

  /// Appends the samples that are still held.
  void finish(std::vector<float>& mono) {
    if (!held_.empty()) judge(true, mono);
  }

 private:
  // Shares of the channels' own energy that their sum keeps. Unrelated channels keep 1, as does one beside silence.
  static constexpr double cancelled = 0.25;
  static constexpr double recovered = 0.5;
  static constexpr std::size_t proving_windows = 12;
  static constexpr double silence = 1e-8;  // -80 dB, above the dither of 16 bits.
  static constexpr double fading = 0.98;   // A window, which remembers about a second.

  void check_finite(std::span<const float> frames) {
    const auto bad = std::ranges::find_if(frames, [](float sample) { return !std::isfinite(sample); });
    if (bad != frames.end()) {
      source_.fail("sample ", position_ + (bad - frames.begin()) / channels(), " is ",
                   std::isnan(*bad) ? "NaN" : "infinite");
    }
    position_ += std::ssize(frames) / channels();
  }

  double sum_at(std::size_t frame) const { return std::accumulate(&held_[frame], &held_[frame] + channels_, 0.0); }

  /// Of the newest window, about its mean, since opposite offsets are no sound.
  double energy_of(const auto& sample_at) const {
    double sum = 0;
    double squares = 0;
    double count = 0;
    for (std::size_t frame = judged_; frame < held_.size(); frame += channels_, ++count) {
      const double sample = sample_at(frame);
      sum += sample;
      squares += sample * sample;
    }
    return count == 0 ? 0 : std::max(0.0, squares - sum * sum / count);
  }

  /// Windows that cancel are held until there are enough to be sure, so the loudest channel is used from their start.
  void judge(bool last, std::vector<float>& mono) {
    const double kept = chosen_ ? fading : 1.0;
    for (std::size_t channel = 0; channel < channels_; ++channel) {
      energies_[channel] *= kept;
      energies_[channel] += energy_of([&](std::size_t frame) { return held_[frame + channel]; });
    }
    together_ = kept * together_ + energy_of([&](std::size_t frame) { return sum_at(frame); });
    judged_ = held_.size();
    const double apart = std::accumulate(energies_.begin(), energies_.end(), 0.0);
    if (chosen_) {
      if (together_ > recovered * apart) chosen_.reset();
    } else if (together_ < cancelled * apart) {
      const bool enough = judged_ >= proving_windows * window_;
      if (!enough && !last) return;
      // A few windows at the end prove nothing, unless they are most of the audio.
      const bool most = 2 * std::ssize(held_) > position_ * channels() && judged_ >= window_;
      if ((enough || most) && apart > silence * static_cast<double>(judged_)) choose();
    }
    for (std::size_t frame = 0; frame < held_.size(); frame += channels_) {
      mono.push_back(chosen_ ? held_[frame + *chosen_]
                             : static_cast<float>(sum_at(frame) / static_cast<double>(channels_)));
    }
    held_.clear();
    judged_ = 0;
    if (!chosen_) forget();
  }

  /// Channels within 1% are equally loud, so that rounding does not pick the polarity.
  void choose() {
    const double loudest = std::ranges::max(energies_);
    chosen_ = std::ranges::find_if(energies_, [&](double own) { return own >= 0.99 * loudest; }) - energies_.begin();
    if (!told_) source_.notify("the channels cancel each other, so the louder one is used: channel ", *chosen_ + 1);
    told_ = true;
  }

  void forget() {
    std::ranges::fill(energies_, 0.0);
    together_ = 0;
  }

  const AudioSource& source_;
  std::size_t channels_ = 1;
  std::size_t window_ = 0;  // This and `judged_` count the values of all channels.
  std::size_t judged_ = 0;
  std::vector<float> held_;
  std::vector<double> energies_;
  double together_ = 0;
  std::optional<std::size_t> chosen_;
  Index position_ = 0;
  bool told_ = false;
};

}  // namespace lamina::detail
