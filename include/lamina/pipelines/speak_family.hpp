#pragma once

// What a family implements to open as a SpeakPipeline.
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/checkpoint/safetensors.hpp>
#include <lamina/pipelines/detail/speech_job.hpp>
#include <lamina/pipelines/stream_callback.hpp>

namespace lamina {

/// What only a SpeakPipeline needs to know as it opens.
struct SpeakOptions {
  std::filesystem::path codec;  ///< The codec's folder; by default that of the one which the model names.
  /// Lets a model leave its tokenizer, codec and weights until a text has passed its checks.
  bool defer_loading = false;
  /// A folder, or a name for PipelineOptions::resolve; by default the one that the model names. It loads when needed.
  std::string speaker_encoder = {};
  /// Rewrites each text and transcript before the model sees it: to spell out numbers, for instance.
  std::function<std::string(std::string_view text, std::string_view language)> normalize = {};
};

/// A recording of the voice to imitate.
struct ReferenceClip {
  std::vector<float> samples;  ///< Mono, at the model's rate.
  std::string text;            ///< Its exact transcript; if empty, the clip gives only a speaker vector.
  std::string language;        ///< Empty to go by the transcript's script.
};

/// How to say a text. Whatever is not set takes the model's default.
struct SpeakRequest {
  std::string voice;           ///< One of the model's own. It goes with neither of the next two.
  std::vector<float> speaker;  ///< A speaker encoder's unit vector.
  std::optional<ReferenceClip> reference;
  std::string language;  ///< Such as "en"; empty to go by the text's script.
  std::uint64_t seed = 0;
  std::optional<Index> codebooks;    ///< Fewer are faster, and coarser.
  std::optional<float> temperature;  ///< This and the next three are for a frame's first code. 0 is greedy.
  std::optional<Index> top_k;        ///< 0 keeps all.
  std::optional<float> top_p;
  std::optional<float> repetition_penalty;
  std::optional<float> depth_temperature;  ///< This and the next are for its other codes.
  std::optional<Index> depth_top_k;
};

/// How a text was spoken.
struct SpeakReport {
  bool complete = true;  ///< False if the callback stopped it, or a limit cut a part short, which gives a notice.
  double prepare_seconds = 0.0;  ///< Spent before the model began: on checks, deferred loading and a reference clip.
};

/// One of a model's own voices.
struct VoiceInfo {
  std::string name;
  std::string mode;   ///< How the model is told of it, in the family's terms.
  StringMap details;  ///< Whatever else its folder says of it.
};

/// Receives mono samples in [-1, 1] as they are made. They are valid during the call.
using SamplesCallback = StreamCallback<std::span<const float>>;

/// A loaded model that turns text into audio.
class Speaker {
 public:
  virtual ~Speaker() = default;

  virtual Index sample_rate() const = 0;

  /// Stops once `on_audio` returns false, and refuses whatever in the request it cannot honour.
  virtual SpeakReport speak(std::string_view text, const SpeakRequest& request, const SamplesCallback& on_audio) = 0;

  virtual std::vector<VoiceInfo> voices() const { return {}; }

  /// No reference clip of more samples can fit; 0 for a model that imitates none.
  virtual Index longest_reference() const { return 0; }

  /// What SpeakRequest::speaker takes, from finite mono samples.
  virtual std::vector<float> speaker_of(std::span<const float> /*samples*/) {
    throw InputError("this model has no speaker encoder");
  }
};

namespace detail {

struct SpeakJob : SpeechJob<Speaker, SpeakOptions> {
  static constexpr std::string_view kKind = "a text-to-speech model";
};

}  // namespace detail

/// `family`, able to open as a SpeakPipeline through `open(folder, options, speak)`.
inline Family speak_family(
    Family family,
    std::function<std::unique_ptr<Speaker>(const std::filesystem::path&, const PipelineOptions&, const SpeakOptions&)>
        open) {
  return detail::with_speech_job<detail::SpeakJob>(std::move(family), std::move(open));
}

}  // namespace lamina
