#pragma once

#include <lamina/backends/cpu.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/detail/audio_checks.hpp>
#include <lamina/pipelines/detail/open_tokenizer.hpp>
#include <lamina/pipelines/speak.hpp>
#include <lamina/pipelines/speak_families.hpp>

namespace lamina {

LAMINA_BODY SpeakPipeline::SpeakPipeline(const std::filesystem::path& folder, const PipelineOptions& options,
                                         const SpeakOptions& speak)
    : SpeakPipeline(speak_families<Cpu>(), folder, options, speak) {}

LAMINA_BODY SpeakPipeline::SpeakPipeline(const Families& families, const std::filesystem::path& folder,
                                         const PipelineOptions& options, const SpeakOptions& speak)
    : speaker_(detail::open_job<detail::SpeakJob>(families, folder, options, speak, &detail::open_tokenizer)) {}

LAMINA_BODY void SpeakPipeline::check(const Families& families, const std::filesystem::path& folder) {
  families.check<detail::SpeakJob>(folder);
}

LAMINA_BODY std::vector<float> SpeakPipeline::speaker_of(std::span<const float> samples) {
  detail::check_samples(samples);
  return speaker_->speaker_of(samples);
}

LAMINA_BODY std::vector<float> SpeakPipeline::speak(std::string_view text, const SpeakRequest& request) {
  std::vector<float> audio;
  speak(text, request,
        [&](std::span<const float> samples) { audio.insert(audio.end(), samples.begin(), samples.end()); });
  return audio;
}

LAMINA_BODY SpeakReport SpeakPipeline::speak(std::string_view text, const SpeakRequest& request,
                                             const SamplesCallback& on_audio) {
  if (request.reference && longest_reference() == 0) throw InputError("this model cannot imitate a reference clip");
  return speaker_->speak(text, request, on_audio);
}

}  // namespace lamina
