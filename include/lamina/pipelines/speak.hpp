#pragma once

// Text in and audio out, from a folder of any text-to-speech family. It needs lamina::text.
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <lamina/pipelines/speak_family.hpp>

namespace lamina {

/// A loaded text-to-speech model with its codec, for one caller at a time. Each text is spoken afresh, so after any
/// exception, a callback's too, the pipeline is still usable.
class SpeakPipeline {
 public:
  /// Opens a folder of a stock family on the Cpu backend.
  explicit SpeakPipeline(const std::filesystem::path& folder, const PipelineOptions& options = {},
                         const SpeakOptions& speak = {});

  /// Opens a folder of one of `families`, such as `speak_families<Cuda>()`.
  SpeakPipeline(const Families& families, const std::filesystem::path& folder, const PipelineOptions& options = {},
                const SpeakOptions& speak = {});

  /// Refuses a folder that its configs alone show to be of no use here, as hub::Options::check may.
  static void check(const Families& families, const std::filesystem::path& folder);

  Index sample_rate() const { return speaker_->sample_rate(); }

  /// The names that SpeakRequest::voice takes.
  std::vector<VoiceInfo> voices() const { return speaker_->voices(); }

  /// No reference clip of more samples can fit; 0 for a model that imitates none.
  Index longest_reference() const { return speaker_->longest_reference(); }

  /// What SpeakRequest::speaker takes, from a clip of the voice at sample_rate().
  std::vector<float> speaker_of(std::span<const float> samples);

  /// All the audio of a UTF-8 text, as mono samples in [-1, 1].
  std::vector<float> speak(std::string_view text, const SpeakRequest& request = {});

  /// Gives the same audio to `on_audio` as it is made.
  SpeakReport speak(std::string_view text, const SpeakRequest& request, const SamplesCallback& on_audio);

 private:
  std::unique_ptr<Speaker> speaker_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/speak.ipp>
#endif
