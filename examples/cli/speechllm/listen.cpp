// `listen`: audio in, a transcript or a description out.
#include <algorithm>
#include <sstream>
#include <utility>

#include <nlohmann/json.hpp>
#include <strings.h>

#include <lamina/models/speechllm/prompt.hpp>
#include <lamina/pipelines/listen.hpp>
#include <lamina/pipelines/locate.hpp>

#include "audio_ends.hpp"
#include "common.hpp"
#include "input.hpp"

namespace lamina::cli {
namespace {

using Record = nlohmann::ordered_json;

/// The names in a list with commas, spelled as the model knows them.
std::vector<std::string> fields_named(const std::string& list) {
  std::vector<std::string> fields;
  std::istringstream names(list + ",");
  for (std::string name; std::getline(names, name, ',');) {
    const auto& known = SpeechPromptFormat::kFields;
    std::string word;
    std::string more;
    std::istringstream(name) >> word >> more;
    const auto same = [&](std::string_view field) {
      return ::strcasecmp(std::string(field).c_str(), word.c_str()) == 0;
    };
    const auto found = more.empty() ? std::ranges::find_if(known, same) : known.end();
    if (found == known.end()) {
      std::string all;
      for (const std::string_view field : known) all += concat(all.empty() ? "" : ", ", field);
      throw UsageError(concat("--fields: \"", name, "\" is not one of ", all));
    }
    if (std::ranges::count(fields, *found) == 0) fields.emplace_back(*found);
  }
  return fields;
}

class Listen : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.texts("audio", inputs_,
                "Audio files; - is standard input: a file, or raw 16-bit mono PCM at the model's rate");
    flags.flag("--json", json_, "Prints a JSON object for each file, one a line");
    flags.number("--window", window_, {1, 600}, "CTC: the seconds that run at once, 30 by default; a fifth overlaps");
    flags.text("--language", language_, "Whisper: a code such as en, or a name; detected by default");
    flags.flag("--timestamps", timestamps_, "Whisper: prints a line for each segment, with its seconds");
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
    const auto [folder, options] = common_.locate_model(ListenPipeline::check);
    const lamina::Families families = common_.families();
    const std::string& family = families.family_of(folder).name();
    describes_ = family == "speechllm";
    if (describes_ && window_) throw UsageError("--window is for CTC models; SpeechLLM takes a clip whole");
    if ((family == "wav2vec2" || family == "wavlm") && has_speechllm_flags()) {
      throw UsageError("a CTC model only transcribes, and takes none of SpeechLLM's options");
    }
    if (family == "whisper" && (has_speechllm_flags() || window_)) {
      throw UsageError("Whisper takes neither --window nor any of SpeechLLM's options");
    }
    if (family != "whisper" && (timestamps_ || !language_.empty())) {
      throw UsageError("--language and --timestamps are for Whisper");
    }
    ListenPipeline model(families, folder, with_tokenizer_advice(options), listen_options());
    int status = 0;
    for (const std::string& input : inputs_) {
      if (!listen_to(model, input)) status = 1;
      end_if_interrupted(input, &input != &inputs_.back());
    }
    return status;
  }

  bool has_speechllm_flags() const {
    return asked_ != std::vector<std::string>{"Transcript"} || !tokenizer_.empty() || max_tokens_ || lora_alpha_ ||
           normalize_;
  }

  static PipelineOptions with_tokenizer_advice(PipelineOptions options) {
    options.resolve = [fetch = options.resolve](std::string_view name, Fetch what) {
      try {
        return fetch(name, what);
      } catch (const Error& error) {
        if (what != Fetch::tokenizer) throw;
        throw FileError("cannot get the tokenizer of ", name, "; name a copy with --tokenizer. ", error.what());
      }
    };
    return options;
  }

  ListenOptions listen_options() const {
    return {.window_seconds = window_,
            .fields = asked_,
            .instruction = instruction_,
            .tokenizer = tokenizer_.empty() ? std::filesystem::path() : resolve(tokenizer_, Fetch::tokenizer),
            .max_tokens = max_tokens_,
            .lora_alpha = lora_alpha_,
            .normalize = normalize_,
            .defer_loading = true,
            .language = language_,
            .timestamps = timestamps_};
  }

  /// Calls `on_part` with each part of the transcript as it is settled.
  Transcript hear(ListenPipeline& model, const std::string& input, FunctionRef<void(const Transcript&)> on_part) const {
    const StopRequest stop = stop_request_for(input);
    AudioReader reader = open_audio_input(input, model.sample_rate());
    const ProgressCallback progress = progress_bar("transcribing");
    const auto length = static_cast<std::uint64_t>(describes_ || is_live(input) ? 0 : reader.length().value_or(0));
    std::vector<float> chunk(model.sample_rate() / 4);
    Transcript heard;
    const auto take = [&](const Transcript& part) {
      heard.append(part);
      on_part(part);
    };
    model.reset();
    while (const Index count = reader.read(chunk)) {
      take(model.push(std::span(chunk).first(count)));
      if (length != 0) progress({reader.name(), static_cast<std::uint64_t>(reader.position() - count), length});
      if (stop.stops_job()) break;
    }
    take(model.finish());
    if (length != 0 && !StopRequest::made()) progress({reader.name(), length, length});
    return heard;
  }

  /// Prints the words of a live input as they come, and a file's once it has proved whole.
  void transcribe(ListenPipeline& model, const std::string& input) {
    const bool as_it_goes = is_live(input) && !json_;
    const Transcript heard = hear(model, input, [&](const Transcript& part) {
      if (as_it_goes) show_words(input, part);
    });
    if (json_) {
      show(record_of(input, heard), "");
    } else {
      if (!as_it_goes) show_words(input, heard);
      if (!timestamps_) print((std::exchange(line_open_, false) ? "" : label(input)) + "\n");
    }
    if (heard.reason != StopReason::stop_id)
      note(concat("lamina: ", label(input), "a window's text filled the context, and was cut"));
  }

  /// For a bad input it says why and gives false, so that the other inputs can still run.
  bool listen_to(ListenPipeline& model, const std::string& input) {
    std::string fault;
    try {
      if (describes_) {
        show_answer(input, hear(model, input, [](const Transcript& /*part*/) {}));
      } else {
        transcribe(model, input);
      }
      return true;
    } catch (const FileError& error) {
      if (std::ferror(stdout) != 0) throw;
      fault = error.what();
    } catch (const InputError& error) {
      fault = concat(input_name(input), ": ", error.what());
    }
    if (std::exchange(line_open_, false)) print("\n");
    show_notice(fault);
    return false;
  }

  void show(const Record& record, const std::string& text) const {
    print(json_ ? record.dump(-1, ' ', false, Record::error_handler_t::replace) + "\n" : text);
  }

  std::string label(const std::string& input) const { return inputs_.size() > 1 ? input + ": " : ""; }

  void show_words(const std::string& input, const Transcript& part) {
    if (timestamps_) {
      for (const auto& [start, end, text, tokens] : part.segments)
        print(concat(label(input), '[', fixed(start, 2), " - ", fixed(end, 2), "] ", text, '\n'));
    } else if (!part.text.empty()) {
      print((std::exchange(line_open_, true) ? "" : label(input)) + part.text);
    }
  }

  static Record record_of(const std::string& input, const Transcript& heard) {
    Record record{{"file", input}, {"text", heard.text}};
    if (!heard.language.empty()) record.update({{"language", heard.language}, {"segments", Record::array()}});
    for (const auto& [start, end, text, tokens] : heard.segments)
      record["segments"].push_back({{"start", start}, {"end", end}, {"text", text}, {"tokens", tokens}});
    return record;
  }

  void show_answer(const std::string& input, const Transcript& answer) const {
    Record fields = Record::object();
    for (const std::string& name : asked_) fields[name] = nullptr;
    std::string text;
    for (const auto& [name, value] : answer.fields) {
      fields[name] = value;
      text += concat(label(input), name, ": ", value, '\n');
    }
    const bool complete = answer.reason == StopReason::stop_id;
    show({{"file", input}, {"fields", fields}, {"text", answer.text}, {"complete", complete}},
         text.empty() ? label(input) + answer.text + "\n" : text);
    if (complete) return;
    note(concat("lamina: ", label(input), "the answer was cut; raise ",
                answer.reason == StopReason::context_full ? "--context" : "--max-tokens"));
  }

  Common common_;
  std::vector<std::string> inputs_;
  bool json_ = false;
  std::optional<double> window_;
  std::string language_;
  bool timestamps_ = false;
  std::optional<std::string> fields_;
  std::optional<std::string> instruction_;
  std::string tokenizer_;
  std::optional<Index> max_tokens_;
  std::optional<double> lora_alpha_;
  bool normalize_ = false;
  std::vector<std::string> asked_;
  bool line_open_ = false;
  bool describes_ = false;  // Whether the model answers with fields.
};

const bool kListenAdded = add_command<Listen>("listen", "Transcribe or describe audio files");

}  // namespace
}  // namespace lamina::cli
