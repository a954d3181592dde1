// `listen`: audio in, a transcript or a description out.
#include <algorithm>
#include <cctype>
#include <functional>
#include <sstream>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/text/tokenizer.hpp>

#include "audio_ends.hpp"
#include "family.hpp"
#include "listeners.hpp"

namespace lamina::cli {
namespace {

using Record = nlohmann::ordered_json;

bool same_name(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

/// The names in a list with commas, spelled as the model knows them.
std::vector<std::string> fields_named(const std::string& list) {
  std::vector<std::string> fields;
  std::istringstream names(list + ",");
  for (std::string name; std::getline(names, name, ',');) {
    const auto& known = SpeechPromptFormat::kFields;
    const auto found = std::ranges::find_if(known, std::bind_front(same_name, detail::trim(name)));
    if (found == known.end()) {
      std::string all;
      for (const std::string_view field : known) all += detail::concat(all.empty() ? "" : ", ", field);
      throw UsageError(detail::concat("--fields: \"", name, "\" is not one of ", all));
    }
    if (std::ranges::count(fields, *found) == 0) fields.emplace_back(*found);
  }
  return fields;
}

class Listen : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.texts("audio", inputs_, "Audio files; - is raw 16-bit mono PCM at the model's rate on standard input");
    flags.flag("--json", json_, "Prints a JSON object for each file, one a line");
    flags.number("--window", window_, {1, 600}, "CTC: the seconds that run at once, 30 by default; a fifth overlaps");
    flags.text("--fields", fields_,
               "SpeechLLM: from SpeechActivity, Transcript (the default), Gender, Emotion, Age, Accent, with commas");
    flags.text("--instruction", instruction_, "SpeechLLM: an instruction of your own in place of --fields");
    flags.text("--tokenizer", tokenizer_, "SpeechLLM: the folder or hub name to take the tokenizer from");
    flags.whole("--max-tokens", max_tokens_, {1, 1 << 24}, "SpeechLLM: the longest answer; 2000 by default");
    flags.number("--lora-alpha", lora_alpha_, {0, 1e6}, "SpeechLLM: for unmerged LoRA weights; 16 by default");
    flags.flag("--normalize", normalize_, "SpeechLLM: gives each clip a mean of 0 and a variance of 1");
  }

  int run() override {
    if (fields_ && instruction_)
      throw UsageError("--fields writes the instruction, so it does not go with --instruction");
    if (std::ranges::count(inputs_, "-") > 1) throw UsageError("standard input can be read only once");
    if (!instruction_) asked_ = fields_named(fields_.value_or("Transcript"));
    const std::filesystem::path folder = resolve(common_.model);
    const std::string& family = family_of(common_, folder).name;
    if (family == "speechllm") return describe_all(folder);
    if (family == "wav2vec2" || family == "wavlm") return transcribe_all(folder);
    throw InputError(folder, ": ", family, " is not a model that listens");
  }

  /// Gives `take` the reader of an input. If that is bad it says why, so that the other inputs can still run.
  bool read_input(const std::string& input, Index rate, FunctionRef<void(AudioReader&)> take) {
    const std::string name = input == "-" ? "standard input" : input;
    try {
      AudioReader reader = open_audio_input(input, rate);
      take(reader);
      return true;
    } catch (const FileError& error) {
      note(detail::concat("lamina: ", error.what()));
    } catch (const InputError& error) {
      note(detail::concat("lamina: ", name, ": ", error.what()));
    }
    status_ = 1;
    return false;
  }

  void show(const Record& record, const std::string& text) const {
    print(json_ ? record.dump(-1, ' ', false, Record::error_handler_t::replace) + "\n" : text);
  }

  std::string label(const std::string& input) const { return inputs_.size() > 1 ? input + ": " : ""; }

  int transcribe_all(const std::filesystem::path& folder) {
    if (asked_ != std::vector<std::string>{"Transcript"} || !tokenizer_.empty() || max_tokens_ || lora_alpha_ ||
        normalize_) {
      throw UsageError("a CTC model only transcribes, and takes none of SpeechLLM's options");
    }
    const double window = window_.value_or(TranscriberOptions{}.window_seconds);
    const Index rate = WaveformPreprocessor::read(folder).sample_rate;
    const auto model = provided<OpenTranscription>(common_)(common_, folder, {window, window / 5});
    std::vector<float> chunk(rate);
    for (const std::string& input : inputs_) {
      std::string text;
      const auto transcribe = [&](AudioReader& reader) {
        const ProgressCallback progress = progress_bar("transcribing");
        const auto length = static_cast<std::uint64_t>(reader.length().value_or(0));
        model->reset();
        while (const Index count = reader.read(chunk)) {
          text += model->push(std::span(chunk).first(count));
          if (length != 0) progress({reader.name(), static_cast<std::uint64_t>(reader.position() - count), length});
        }
        text += model->finish();
        if (length != 0) progress({reader.name(), length, length});
      };
      if (read_input(input, rate, transcribe)) show({{"file", input}, {"text", text}}, label(input) + text + "\n");
    }
    return status_;
  }

  text::Tokenizer tokenizer_for(const std::filesystem::path& folder, const DescriberConfig& config) const {
    if (!tokenizer_.empty()) return text::Tokenizer(resolve(tokenizer_, Fetch::tokenizer));
    if (detail::is_present(folder / "tokenizer.json")) return text::Tokenizer(folder);
    try {
      return text::Tokenizer(resolve(config.tokenizer_name, Fetch::tokenizer));
    } catch (const Error& error) {
      throw FileError("cannot get the tokenizer of ", config.tokenizer_name, "; name a copy with --tokenizer. ",
                      error.what());
    }
  }

  int describe_all(const std::filesystem::path& folder) {
    if (window_) throw UsageError("--window is for CTC models; SpeechLLM takes a clip whole");
    auto config = read_config<DescriberConfig>(folder);
    config.lora.alpha = lora_alpha_.value_or(config.lora.alpha);
    config.preprocessor.normalize |= normalize_;
    const text::Tokenizer tokenizer = tokenizer_for(folder, config);
    if (tokenizer.size() > config.decoder.vocab_size) {
      throw InputError("the tokenizer has ", tokenizer.size(), " tokens, and the model only ",
                       config.decoder.vocab_size);
    }
    const SpeechPrompt prompt =
        SpeechPromptFormat{}.encode(tokenizer, instruction_.value_or(SpeechPromptFormat::asking_for(asked_)));
    const GenerateOptions options{.max_tokens = max_tokens_.value_or(2000)};
    const Index capacity = common_.capacity(config.decoder.max_positions);
    const Index room = capacity - prompt.size() - std::min(options.max_tokens, capacity / 8);
    if (room < 1)
      throw InputError("--context ", capacity, " leaves no room for a clip beside the prompt's ", prompt.size(),
                       " tokens and the answer");
    std::unique_ptr<Describer> model;  // Loaded once a clip has passed its checks.
    for (const std::string& input : inputs_) {
      std::vector<float> clip;
      const auto read_clip = [&](AudioReader& reader) {
        clip = reader.read_at_most(config.samples_for(room + 1));
        config.check_clip(std::ssize(clip), room);
      };
      if (!read_input(input, config.preprocessor.sample_rate, read_clip)) continue;
      if (!model) model = provided<OpenDescriber>(common_)(common_, folder, config);
      const Generation answer = model->answer(clip, prompt, options);
      show_answer(input, std::string(detail::trim(tokenizer.decode(answer.tokens))), answer.reason);
    }
    return status_;
  }

  void show_answer(const std::string& input, const std::string& answer, StopReason reason) {
    const std::vector<SpeechField> found = parse_speech_fields(answer);
    Record fields = Record::object();
    for (const std::string& name : asked_) fields[name] = nullptr;
    std::string text;
    for (const auto& [name, value] : found) {
      const auto asked = std::ranges::find_if(asked_, std::bind_front(same_name, name));
      if (!instruction_ && asked == asked_.end()) continue;
      const std::string& key = instruction_ ? name : *asked;
      fields[key] = value;
      text += detail::concat(label(input), key, ": ", value, '\n');
    }
    const bool complete = reason == StopReason::stop_id;
    show({{"file", input}, {"fields", fields}, {"text", answer}, {"complete", complete}},
         text.empty() ? label(input) + answer + "\n" : text);
    if (complete) return;
    note(detail::concat("lamina: ", label(input), "the answer was cut; raise ",
                        reason == StopReason::context_full ? "--context" : "--max-tokens"));
  }

  Common common_;
  std::vector<std::string> inputs_;
  bool json_ = false;
  std::optional<double> window_;
  std::optional<std::string> fields_;
  std::optional<std::string> instruction_;
  std::string tokenizer_;
  std::optional<Index> max_tokens_;
  std::optional<double> lora_alpha_;
  bool normalize_ = false;
  std::vector<std::string> asked_;
  int status_ = 0;
};

const bool kAdded = add_command<Listen>("listen", "Transcribe or describe audio files");

}  // namespace
}  // namespace lamina::cli
