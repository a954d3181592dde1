#pragma once

// What a family implements to open as a TalkPipeline.
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/pipelines/detail/speech_job.hpp>

namespace lamina {

/// What only a TalkPipeline needs to know as it opens. Whatever is not set takes the model's default.
struct TalkOptions {
  std::filesystem::path tokenizer;  ///< By default the model's folder. With none there, a notice, and no words.
  std::uint64_t seed = 0;
  std::optional<float> temperature;       ///< Of audio and text; 0 is greedy.
  std::optional<Index> top_k;             ///< Of audio and text; 0 keeps all.
  std::optional<float> text_temperature;  ///< This and the next are for the text alone.
  std::optional<Index> text_top_k;
  bool shuffled_depth = false;  ///< Moshi: loads through unshuffle_moshi_depth().
  /// Lets a model leave its weights until the first frame or reset().
  bool defer_loading = false;
};

/// What a model says in answer to some audio.
struct TalkReply {
  std::span<const float> samples;  ///< Whole frames. They are valid until the next call.
  std::string text;                ///< The words that they complete.
};

/// A loaded full-duplex model with one conversation.
class Talker {
 public:
  virtual ~Talker() = default;

  virtual Index sample_rate() const = 0;
  virtual Index frame_size() const = 0;

  /// Hears one frame of finite mono samples, and says one.
  virtual TalkReply step(std::span<const float> frame) = 0;

  /// Gives any text that it holds back. The pipeline calls reset() before the next frame.
  virtual std::string finish() { return {}; }

  /// Starts a new conversation.
  virtual void reset() = 0;
};

namespace detail {

struct TalkJob : SpeechJob<Talker, TalkOptions> {
  static constexpr std::string_view kKind = "a model that talks";
};

}  // namespace detail

/// `family`, able to open as a TalkPipeline through `open(folder, options, talk)`.
inline Family talk_family(
    Family family,
    std::function<std::unique_ptr<Talker>(const std::filesystem::path&, const PipelineOptions&, const TalkOptions&)>
        open) {
  return detail::with_speech_job<detail::TalkJob>(std::move(family), std::move(open));
}

}  // namespace lamina
