// `speak`: text in, audio out.
#include <algorithm>
#include <array>
#include <chrono>

#include <lamina/checkpoint/load.hpp>
#include <lamina/models/mimi/config.hpp>
#include <lamina/pipelines/maya3/voices.hpp>
#include <lamina/pipelines/plain_text.hpp>
#include <lamina/pipelines/speak.hpp>

#include "audio_ends.hpp"
#include "common.hpp"
#include "input.hpp"

namespace lamina::cli {
namespace {

class Speak : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.text("--text", text_, "What to say; without it or --text-file, all of standard input");
    flags.text("--text-file", text_file_, "A file with what to say");
    flags.text("-o,--output", output_, "A .wav or .flac file, or - for raw 16-bit PCM on standard output");
    flags.text("--voice", voice_, "One of the release's voices");
    flags.flag("--list-voices", list_voices_, "Prints the release's voices, and does nothing else");
    flags.text("--language", language_, "Such as en or hi; by default that of the text's script");
    flags.text("--speaker", speaker_, "A speaker vector, as a .npy or safetensors file");
    flags.text("--reference", reference_, "A clip of the voice to imitate");
    flags.text("--reference-text", reference_text_,
               "The clip's exact transcript; without it, the clip gives only a speaker vector");
    flags.text("--speaker-encoder", encoder_, "ECAPA's folder or hub name; by default the one that the release names");
    flags.text("--save-speaker", saved_speaker_, "A .safetensors file for the clip's vector, which --speaker takes");
    flags.text("--reference-language", reference_language_, "By default that of the transcript's script");
    flags.text("--codec", codec_, "Mimi's folder or hub name; by default the one that the release names");
    flags.whole("--codebooks", codebooks_, {1, 1024}, "16 or 24 are faster than all 32, and coarser");
    flags.number("--temperature", temperature_, {0, 100}, "Of level 0; 0.9 by default, and 0 is greedy");
    flags.whole("--top-k", top_k_, {0, 1 << 24}, "Of level 0; 64 by default, and 0 keeps all");
    flags.number("--top-p", top_p_, {0, 1}, "Of level 0; 1 keeps all");
    flags.number("--repetition-penalty", penalty_, {0, 100}, "Taken off recent codes of level 0; 0.8 by default");
    flags.number("--depth-temperature", depth_temperature_, {0, 100}, "Of the other levels; 0.7 by default");
    flags.whole("--depth-top-k", depth_top_k_, {0, 1 << 24}, "Of the other levels; 64 by default");
  }

  bool encodes_speaker() const { return reference_ && (!reference_text_ || encoder_ || saved_speaker_); }

  bool saves_to_stream() const {
    std::error_code ignored;
    return saved_speaker_ &&
           (is_standard_output(*saved_speaker_) || std::filesystem::is_other(*saved_speaker_, ignored));
  }

  void check_usage() const {
    if (list_voices_) return;
    if (output_.empty() && (!saved_speaker_ || text_ || text_file_))
      throw UsageError("-o is required: a .wav or .flac file, or - for raw PCM");
    if (text_ && text_file_) throw UsageError("--text and --text-file do not go together");
    if (!reference_ && (encoder_ || saved_speaker_))
      throw UsageError("--speaker-encoder and --save-speaker need the clip of --reference");
    if (speaker_ && encodes_speaker())
      throw UsageError("--speaker and the clip of --reference would each give a speaker vector");
    if (reference_ == "-" && !output_.empty() && !text_ && text_file_.value_or("-") == "-")
      throw UsageError("standard input cannot carry both the clip and the text");
    if (saved_speaker_ && !saved_speaker_->ends_with(".safetensors") && !saves_to_stream())
      throw UsageError("--save-speaker writes a .safetensors file");
    if (reference_ && !reference_text_ && !reference_language_.empty())
      throw UsageError("--reference-language is that of --reference-text");
    if (!reference_ && (reference_text_ || !reference_language_.empty()))
      throw UsageError("--reference-text and --reference-language describe the clip of --reference");
    if (voice_ && (reference_ || speaker_))
      throw InputError("--voice does not go with --reference or --speaker: a name was never trained with either");
  }

  static void list_voices(const SpeakPipeline& model, const std::filesystem::path& folder) {
    const std::vector<VoiceInfo> voices = model.voices();
    if (voices.empty()) note(folder.string() + " lists no voices");
    for (const auto& [name, mode, details] : voices) {
      std::string described;
      for (const auto& [field, value] : details) described += concat(described.empty() ? '\t' : ' ', field, '=', value);
      print(printable(concat(name, '\t', mode, described, '\n')));
    }
  }

  bool names_standard_input() const {
    return std::ranges::any_of(std::array{text_file_, reference_, speaker_},
                               [](const auto& name) { return name == "-" || name == "/dev/stdin"; });
  }

  std::string given_text() const {
    if (text_) return plain_text(*text_);
    return plain_text(read_input(text_file_.value_or("-")), input_name(text_file_.value_or("-")));
  }

  ReferenceClip reference(const SpeakPipeline& model) const {
    const std::string transcript = plain_text(reference_text_.value_or(""), "the reference transcript");
    if (reference_text_ && transcript.empty()) throw InputError("the reference transcript is empty");
    std::vector<float> samples =
        open_audio_input(*reference_, model.sample_rate()).read_at_most(model.longest_reference() + 1);
    if (std::ssize(samples) > model.longest_reference()) {
      throw InputError(*reference_, ": the clip is too long: the context holds ",
                       model.longest_reference() / model.sample_rate(), " s in all, and 3 to 10 s are best");
    }
    return {std::move(samples), transcript, reference_language_};
  }

  SpeakRequest request(const SpeakPipeline& model, const std::filesystem::path& folder) const {
    if (voice_ == "") throw InputError("--voice is empty; --list-voices prints the names");
    return {.voice = voice_.value_or(""),
            .speaker = speaker_ ? maya3::read_speaker(*speaker_, Maya3Config::read(folder)) : std::vector<float>(),
            .reference = reference_ ? std::optional(reference(model)) : std::nullopt,
            .language = language_,
            .seed = common_.seed_or_fresh(),
            .codebooks = codebooks_,
            .temperature = temperature_,
            .top_k = top_k_,
            .top_p = top_p_,
            .repetition_penalty = penalty_,
            .depth_temperature = depth_temperature_,
            .depth_top_k = depth_top_k_};
  }

  static void record(SpeakPipeline& model, const std::string& text, const SpeakRequest& request, AudioWriter& writer) {
    using Clock = std::chrono::steady_clock;
    const auto elapsed = [start = Clock::now()] { return std::chrono::duration<double>(Clock::now() - start).count(); };
    std::optional<double> first_audio;
    const SpeakReport report = model.speak(text, request, [&](std::span<const float> samples) {
      if (!first_audio) first_audio = elapsed();
      writer.write(samples);
    });
    const double prepared = report.prepare_seconds;
    const double seconds = static_cast<double>(writer.position()) / static_cast<double>(model.sample_rate());
    const double factor = (elapsed() - prepared) / seconds;
    writer.finish();
    note(concat(fixed(seconds, 2), " s of audio; time to first audio ",
                fixed(first_audio.value_or(prepared) - prepared, 3), " s; real-time factor ", fixed(factor, 3)));
  }

  void check_outputs() {
    if (saved_speaker_ && !saves_to_stream() && is_present(*saved_speaker_) &&
        read_safetensors(*saved_speaker_).metadata["lamina_format"] != "speaker") {
      throw InputError(*saved_speaker_, ": --save-speaker replaces only a file that it has written");
    }
    common_.outputs.add(output_, OutputNames::Content::audio);
    common_.outputs.add(saved_speaker_.value_or(""), OutputNames::Content::tensors);
    for (const auto& input : {reference_, speaker_, text_file_}) common_.outputs.spare_input(input.value_or("-"));
  }

  int run() override {
    check_usage();
    if (!list_voices_) check_outputs();
    const lamina::Families families = common_.families();
    auto [folder, options] = common_.locate_model(SpeakPipeline::check);
    // As a name, --codec is downloaded only once the text has passed its checks.
    const std::string encoder = encoder_.value_or(Maya3Config::read(folder).speaker_encoder);
    options.resolve = [&](std::string_view named, Fetch what) {
      std::filesystem::path found = named == encoder
                                        ? resolve(encoder, what)
                                        : resolve(codec_.value_or(std::string(named)), what, read_config<MimiConfig>);
      common_.outputs.spare_model(found);
      return found;
    };
    SpeakPipeline model(families, folder, options, {.defer_loading = true, .speaker_encoder = encoder});
    if (list_voices_) return list_voices(model, folder), 0;
    const std::string text = output_.empty() ? "" : given_text();
    SpeakRequest how = request(model, folder);
    std::optional<AudioWriter> writer;
    if (!output_.empty()) writer = open_audio_output(output_, model.sample_rate());
    if (how.reference && encodes_speaker()) {
      how.speaker = model.speaker_of(how.reference->samples);
      if (!reference_text_) how.reference.reset();
    }
    if (writer) record(model, text, how, *writer);
    if (saved_speaker_) maya3::write_speaker(output_path(*saved_speaker_), how.speaker);
    if ((text_ || text_file_) && !names_standard_input()) tell_of_unread_input(text_ ? "--text" : "--text-file");
    return 0;
  }

  Common common_;
  std::optional<std::string> text_;
  std::optional<std::string> text_file_;
  std::string output_;
  std::optional<std::string> voice_;
  bool list_voices_ = false;
  std::string language_;
  std::optional<std::string> speaker_;
  std::optional<std::string> reference_;
  std::optional<std::string> reference_text_;
  std::string reference_language_;
  std::optional<std::string> encoder_;
  std::optional<std::string> saved_speaker_;
  std::optional<std::string> codec_;
  std::optional<Index> codebooks_;
  std::optional<double> temperature_;
  std::optional<Index> top_k_;
  std::optional<double> top_p_;
  std::optional<double> penalty_;
  std::optional<double> depth_temperature_;
  std::optional<Index> depth_top_k_;
};

const bool kSpeakAdded = add_command<Speak>("speak", "Turn text into speech");

}  // namespace
}  // namespace lamina::cli
