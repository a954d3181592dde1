#pragma once

// What a family implements to open as a ListenPipeline.
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/generate/generate.hpp>
#include <lamina/pipelines/detail/speech_job.hpp>
#include <lamina/pipelines/speechllm/answer.hpp>

namespace lamina {

/// What only a ListenPipeline needs to know as it opens. A family refuses an option that is not for it.
struct ListenOptions {
  std::optional<double> window_seconds;    ///< CTC: the audio that runs at once, 30 s by default. A fifth overlaps.
  std::vector<std::string> fields;         ///< SpeechLLM: from SpeechPromptFormat::kFields; "Transcript" by default.
  std::optional<std::string> instruction;  ///< SpeechLLM: in place of the one that asks for `fields`.
  std::filesystem::path tokenizer;         ///< SpeechLLM: by default the model's own, or else the one that it names.
  std::optional<Index> max_tokens;         ///< SpeechLLM: the longest answer, 2000 by default.
  std::optional<double> lora_alpha;        ///< SpeechLLM: for LoRA weights that are not merged.
  bool normalize = false;                  ///< SpeechLLM: gives each clip a mean of 0 and a variance of 1.
  /// Lets a large model leave its weights until a clip has passed its checks.
  bool defer_loading = false;
};

/// What a model made of a recording, or of a part of one.
struct Transcript {
  std::string text;                         ///< The words; from SpeechLLM, its answer as it wrote it.
  std::vector<SpeechField> fields;          ///< SpeechLLM's: those asked for, or all after an instruction.
  StopReason reason = StopReason::stop_id;  ///< Anything else means that the text was cut.
};

/// A loaded model that turns one recording after another into text.
class Listener {
 public:
  virtual ~Listener() = default;

  virtual Index sample_rate() const = 0;

  /// Takes any number of finite mono samples, and gives what they settle.
  virtual Transcript push(std::span<const float> samples) = 0;

  /// Gives the rest of the recording's transcript.
  virtual Transcript finish() = 0;

  /// Forgets the recording. The pipeline calls it after finish(), and after any exception.
  virtual void reset() = 0;
};

namespace detail {

struct ListenJob : SpeechJob<Listener, ListenOptions> {
  static constexpr std::string_view kKind = "a model that listens";
};

}  // namespace detail

/// `family`, able to open as a ListenPipeline through `open(folder, options, listen)`.
inline Family listen_family(
    Family family,
    std::function<std::unique_ptr<Listener>(const std::filesystem::path&, const PipelineOptions&, const ListenOptions&)>
        open) {
  return detail::with_speech_job<detail::ListenJob>(std::move(family), std::move(open));
}

}  // namespace lamina
