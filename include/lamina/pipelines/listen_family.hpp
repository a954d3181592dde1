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
  std::string language = {};  ///< Whisper: a code such as "en", or a name; by default the folder's, or else detected.
  bool timestamps = false;    ///< Whisper: times even a recording that fits one window, which may change its words.
};

/// Words, and the seconds into their recording at which they start and end.
struct TimedText {
  double start = 0.0;
  double end = 0.0;
  std::string text;
  std::vector<TokenId> tokens;
};

/// What a model made of a recording, or of a part of one.
struct Transcript {
  std::string text;                         ///< The words; from SpeechLLM, its answer as it wrote it.
  std::vector<SpeechField> fields;          ///< SpeechLLM's: those asked for, or all after an instruction.
  StopReason reason = StopReason::stop_id;  ///< Anything else means that the text was cut.
  std::vector<TimedText> segments = {};     ///< Whisper's: the text in parts.
  std::string language = {};                ///< Whisper's: the code of the language that it wrote for.

  /// Adds the next part of the same recording.
  void append(const Transcript& more) {
    text += more.text;
    fields.insert(fields.end(), more.fields.begin(), more.fields.end());
    segments.insert(segments.end(), more.segments.begin(), more.segments.end());
    if (reason == StopReason::stop_id) reason = more.reason;
    if (language.empty()) language = more.language;
  }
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

/// For a family that only transcribes.
inline void refuse_describing(const ListenOptions& listen, const char* family) {
  const bool transcript = listen.fields.empty() || listen.fields == std::vector<std::string>{"Transcript"};
  if (!transcript || listen.instruction || !listen.tokenizer.empty() || listen.max_tokens || listen.lora_alpha ||
      listen.normalize) {
    throw InputError(family, " only transcribes, and takes none of SpeechLLM's options");
  }
}

inline void refuse_language_and_timestamps(const ListenOptions& listen, const char* family) {
  if (!listen.language.empty() || listen.timestamps)
    throw InputError(family, " takes no language and gives no timestamps");
}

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
