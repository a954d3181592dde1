// `speak`: text in, audio out.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iterator>
#include <numeric>

#include <unistd.h>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/pipelines/maya3/prompt.hpp>
#include <lamina/text/tokenizer.hpp>

#include "audio_ends.hpp"
#include "family.hpp"
#include "synthesizer.hpp"

namespace lamina::cli {
namespace {

/// The same text whichever editor saved it: UTF-8 with no byte-order mark, plain spaces, and plain, bare line ends.
std::string as_typed(std::string_view content, std::string_view what) {
  using detail::replace_all;
  const std::string decoded = detail::decode_text(content);
  detail::require_utf8(decoded, what);
  std::string typed;
  for (const char byte : replace_all(replace_all(replace_all(decoded, "\uFEFF", ""), "\u00A0", " "), "\r\n", "\n")) {
    const auto code = static_cast<unsigned char>(byte);
    if (code < ' ' && !detail::is_python_space(code))
      throw InputError(what, " is not plain text: it contains the control character ", int{code});
    if (byte == '\r' || byte == '\n') typed.erase(typed.find_last_not_of(" \t") + 1);
    typed += byte == '\r' ? '\n' : byte;
  }
  return typed;
}

/// Not mapped, so that it may be a pipe.
std::string read_text_file(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) throw FileError(path, ": expected a text file, not a folder");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw FileError(path, ": cannot open: ", detail::system_message());
  return {std::istreambuf_iterator<char>(file), {}};
}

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
    flags.text("--reference-text", reference_text_, "The clip's exact transcript");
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

  void check_usage() const {
    if (list_voices_) return;
    if (output_.empty()) throw UsageError("-o is required: a .wav or .flac file, or - for raw PCM");
    if (text_ && text_file_) throw UsageError("--text and --text-file do not go together");
    if (reference_ && !reference_text_) throw UsageError("--reference needs its transcript, in --reference-text");
    if (!reference_ && (reference_text_ || !reference_language_.empty()))
      throw UsageError("--reference-text and --reference-language describe the clip of --reference");
    if (voice_ && (reference_ || speaker_))
      throw InputError("--voice does not go with --reference or --speaker: a name was never trained with either");
  }

  static void list_voices(const std::filesystem::path& folder) {
    const maya3::Voices voices(folder);
    if (voices.entries().empty()) note(detail::concat(folder, " lists no voices"));
    for (const auto& [name, mode, details] : voices.entries()) {
      std::string described;
      for (const auto& [field, value] : details)
        described += detail::concat(described.empty() ? '\t' : ' ', field, '=', value);
      print(detail::concat(name, '\t', mode, described, '\n'));
    }
  }

  std::string given_text() const {
    if (text_file_) return as_typed(read_text_file(*text_file_), *text_file_);
    return as_typed(text_ ? *text_ : read_standard_input(), "the text");
  }

  /// The codes of --reference are one stand-in frame, until the codec is there to make them.
  maya3::Voice voice(const std::filesystem::path& folder, const Maya3Config& config) const {
    if (voice_) return maya3::Voices(folder).load(*voice_, config);
    maya3::Voice voice;
    if (reference_)
      voice.clip = {as_typed(*reference_text_, "the reference transcript"), reference_language_,
                    std::vector<TokenId>(config.codebooks)};
    if (!speaker_) return voice;
    voice.speaker = maya3::read_speaker(*speaker_, config);
    const double length =
        std::sqrt(std::inner_product(voice.speaker.begin(), voice.speaker.end(), voice.speaker.begin(), 0.0));
    if (std::abs(length - 1.0) > 0.1)
      note("lamina: the speaker vector has the length " + fixed(length, 2) + "; the model was trained on unit vectors");
    return voice;
  }

  std::vector<float> reference_samples(const Maya3Config& config, Index positions) const {
    const double most_seconds = static_cast<double>(positions) * detail::tts::kFrameSeconds;
    std::vector<float> samples(static_cast<std::size_t>(most_seconds * static_cast<double>(config.sample_rate)) + 1);
    const Index count = AudioReader(*reference_, config.sample_rate).read(samples);
    if (count == std::ssize(samples)) {
      throw InputError(*reference_, ": the clip is too long: the context holds ", fixed(most_seconds, 0),
                       " s in all, and 3 to 10 s are best");
    }
    samples.resize(count);
    return samples;
  }

  maya3::SpeechOptions speech_options(const Maya3Config& config) const {
    maya3::SpeechOptions options{.codebooks = codebooks_.value_or(config.codebooks), .seed = common_.seed_or_fresh()};
    if (options.codebooks > config.codebooks)
      throw InputError("--codebooks is ", options.codebooks, ", and the model has ", config.codebooks, " codebooks");
    if (options.codebooks % 8 != 0 && options.codebooks != config.codebooks)
      note("lamina: the model was trained on all its codebooks and on the first 8, 16 and 24, not on this number");
    options.temperature = static_cast<float>(temperature_.value_or(options.temperature));
    options.top_k = top_k_.value_or(options.top_k);
    options.top_p = static_cast<float>(top_p_.value_or(options.top_p));
    options.repetition_penalty = static_cast<float>(penalty_.value_or(options.repetition_penalty));
    options.depth_temperature = static_cast<float>(depth_temperature_.value_or(options.depth_temperature));
    options.depth_top_k = depth_top_k_.value_or(options.depth_top_k);
    return options;
  }

  static void record(Synthesizer& synthesizer, const maya3::Script& script, const maya3::SpeechOptions& options,
                     AudioWriter& writer, Index sample_rate) {
    using Clock = std::chrono::steady_clock;
    const auto elapsed = [start = Clock::now()] { return std::chrono::duration<double>(Clock::now() - start).count(); };
    std::optional<double> first_audio;
    const std::vector<maya3::Spoken> spoken = synthesizer.speak(script, options, [&](std::span<const float> samples) {
      if (!first_audio) first_audio = elapsed();
      writer.write(samples);
      return true;
    });
    const double seconds = static_cast<double>(writer.position()) / static_cast<double>(sample_rate);
    const double factor = elapsed() / seconds;
    writer.finish();
    for (std::size_t at = 0; at < spoken.size(); ++at) {
      if (spoken[at].ending == maya3::Ending::end_of_audio) continue;
      note(detail::concat("lamina: piece ", at + 1, " of ", spoken.size(), " was cut after ", spoken[at].frames,
                          " frames, ",
                          spoken[at].ending == maya3::Ending::loop ? "as it kept repeating" : "at its length limit"));
    }
    note(detail::concat(fixed(seconds, 2), " s of audio; time to first audio ", fixed(first_audio.value_or(0), 3),
                        " s; real-time factor ", fixed(factor, 3)));
  }

  int run() override {
    check_usage();
    if (reference_) refuse_same_file(*reference_, output_);
    check_backend(common_);
    const std::filesystem::path folder = resolve(common_.model);
    const std::string& family = family_of(common_, folder).name;
    if (family != "maya3") throw InputError(folder, ": ", family, " is not a text-to-speech model");
    const Maya3Config config = Maya3Config::read(folder);
    if (list_voices_) return list_voices(folder), 0;

    const std::string said = given_text();
    const text::Tokenizer tokenizer(folder / config.backbone_folder);
    maya3::Voice chosen = voice(folder, config);
    maya3::ScriptOptions limits{language_};
    limits.positions = std::min(limits.positions, common_.capacity(limits.positions));
    maya3::Script script = maya3::write_script(config, tokenizer, chosen, said, limits);
    const maya3::SpeechOptions options = speech_options(config);
    const std::vector<float> clip = reference_ ? reference_samples(config, limits.positions) : std::vector<float>();
    AudioWriter writer = open_audio_output(output_, config.sample_rate);

    const auto synthesizer =
        provided<OpenSynthesizer>(common_)(common_, config, resolve(codec_.value_or(config.codec)));
    if (reference_) {
      chosen.clip->codes = synthesizer->encode(clip);
      script = maya3::write_script(config, tokenizer, chosen, said, limits);
    }
    synthesizer->load_model(folder, options.codebooks);
    record(*synthesizer, script, options, writer, config.sample_rate);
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
  std::optional<std::string> codec_;
  std::optional<Index> codebooks_;
  std::optional<double> temperature_;
  std::optional<Index> top_k_;
  std::optional<double> top_p_;
  std::optional<double> penalty_;
  std::optional<double> depth_temperature_;
  std::optional<Index> depth_top_k_;
};

const bool kAdded = add_command<Speak>("speak", "Turn text into speech");

}  // namespace
}  // namespace lamina::cli
