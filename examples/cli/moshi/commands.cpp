// `codec` and `talk`: audio through Mimi, and a conversation with Moshi.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <optional>

#include <lamina/core/detail/output_file.hpp>
#include <lamina/pipelines/mimi/codes_file.hpp>
#include <lamina/text/stream_decoder.hpp>

#include "audio_ends.hpp"
#include "family.hpp"
#include "streams.hpp"

namespace lamina::cli {
namespace {

class Codec : public Command {
  static constexpr Index kChunkFrames = MimiStateOptions{}.step_frames;

  void declare(Flags& flags) override {
    flags.choice("direction", direction_, {"encode", "decode"}, "From audio to codes, or back");
    common_.declare(flags);
    flags.text("input", input_, "An audio file or a file of codes; - is standard input");
    flags.text("-o,--output", output_, "A file of codes, or a .wav or .flac file; - is standard output", true);
    flags.whole("--codebooks", codebooks_, {1, 1024}, "The leading codebooks to use; all by default");
  }

  int run() override {
    refuse_same_file(input_, output_);
    folder_ = resolve(common_.model);
    const std::string& family = family_of(common_, folder_).name;
    if (family != "mimi" && family != "moshi") throw InputError(folder_, ": ", family, " is not a codec");
    const auto config = read_config<MimiConfig>(folder_);
    if (direction_ == "encode") {
      encode(config);
    } else {
      decode(config);
    }
    return 0;
  }

  Index codebooks_of(Index present) const {
    detail::check_codebooks(codebooks_.value_or(present), present);
    return codebooks_.value_or(present);
  }

  void encode(const MimiConfig& config) const {
    MimiCodes clip{.codebooks = codebooks_of(config.codebooks())};
    AudioReader input = open_audio_input(input_, config.sample_rate);
    if (output_ == "-") refuse_terminal(STDOUT_FILENO);
    auto output = output_ == "-" ? detail::OutputFile(STDOUT_FILENO, "standard output") : detail::OutputFile(output_);
    const auto stream = provided<OpenCodecStream>(common_)(common_, folder_);
    const ProgressCallback bar = progress_bar("encoding");
    std::vector<float> chunk(kChunkFrames * config.frame_size());
    while (!chunk.empty()) {
      chunk.resize(input.read(chunk));
      const std::vector<TokenId> codes = stream->encode(chunk, clip.codebooks);
      clip.codes.insert(clip.codes.end(), codes.begin(), codes.end());
      show_progress(bar, input);
    }
    clip.samples = input.position();
    detail::write_safetensors(output, clip.file(config));
    output.commit();
  }

  MimiCodes read_codes(const MimiConfig& config) const {
    if (input_ != "-") return MimiCodes::from(read_safetensors(input_), config, input_);
    refuse_terminal(STDIN_FILENO);
    const std::string bytes = read_standard_input();
    const char* name = "standard input";
    return MimiCodes::from(parse_safetensors(std::as_bytes(std::span(bytes)), name), config, name);
  }

  void decode(const MimiConfig& config) const {
    const MimiCodes clip = read_codes(config);
    const Index codebooks = codebooks_of(clip.codebooks);
    AudioWriter output = open_audio_output(output_, config.sample_rate);
    const auto stream = provided<OpenCodecStream>(common_)(common_, folder_);
    const ProgressCallback bar = progress_bar("decoding");
    for (Index first = 0; first < clip.frames(); first += kChunkFrames) {
      std::vector<TokenId> codes;
      for (Index frame = first; frame < std::min(first + kChunkFrames, clip.frames()); ++frame) {
        std::copy_n(clip.codes.begin() + frame * clip.codebooks, codebooks, std::back_inserter(codes));
      }
      const std::vector<float> samples = stream->decode(codes, codebooks);
      output.write(std::span(samples).first(std::min(std::ssize(samples), clip.samples - output.position())));
      bar({input_, static_cast<std::uint64_t>(output.position()), static_cast<std::uint64_t>(clip.samples)});
    }
    output.finish();
  }

  Common common_;
  std::string direction_;
  std::string input_;
  std::string output_;
  std::optional<Index> codebooks_;
  std::filesystem::path folder_;
};

/// Compares the time that frames take with the time that they last.
class Pace {
 public:
  explicit Pace(double frame_seconds) : frame_seconds_(frame_seconds) {}

  /// True once: when the work is first a quarter of a second behind a listener.
  bool falls_behind(double seconds) {
    ++frames_;
    busy_ += seconds;
    lag_ = std::max(0.0, lag_ + seconds - frame_seconds_);
    return lag_ > 0.25 && !std::exchange(warned_, true);
  }

  std::string summary() const {
    return detail::concat(frames_, " frames took ", fixed(1e3 * busy_ / static_cast<double>(frames_), 1),
                          " ms each, and last ", fixed(1e3 * frame_seconds_, 1), " ms");
  }

 private:
  double frame_seconds_;
  Index frames_ = 0;
  double busy_ = 0.0;
  double lag_ = 0.0;
  bool warned_ = false;
};

/// Makes the first Ctrl-C the end of a live input, so that what Moshi has said is kept.
void hang_up_on_interrupt() {
  std::signal(SIGINT, [](int number) {
    ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);  // Which also ends a read that is waiting.
    std::signal(number, SIG_DFL);
  });
}

class Talk : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.text("input", input_, "An audio file, or - for mono 16-bit samples at the model's rate on standard input");
    flags.text("-o,--output", output_, "A .wav or .flac file, or - for such samples on standard output", true);
    flags.text("--tokenizer", tokenizer_, "Another folder or hub name to take tokenizer.json from");
    flags.number("--temperature", temperature_, {0, 100}, "Of audio and text; 0 is greedy. 0.8 and 0.7 by default");
    flags.number("--text-temperature", text_temperature_, {0, 100}, "Of the text alone");
    flags.whole("--top-k", top_k_, {0, 1 << 24}, "Of audio and text; 0 keeps all. 250 and 25 by default");
    flags.whole("--text-top-k", text_top_k_, {0, 1 << 24}, "Of the text alone");
    flags.flag("--shuffled-depth", shuffled_depth_, "Reorders depth weights that a draft converter cut wrongly");
  }

  MoshiSampling sampling() const {
    MoshiSampling both;
    both.audio.temperature = static_cast<float>(temperature_.value_or(both.audio.temperature));
    both.text.temperature =
        static_cast<float>(text_temperature_.value_or(temperature_.value_or(both.text.temperature)));
    both.audio.top_k = top_k_.value_or(both.audio.top_k);
    both.text.top_k = text_top_k_.value_or(top_k_.value_or(both.text.top_k));
    both.text.seed = common_.seed_or_fresh();
    both.audio.seed = both.text.seed + 1;
    return both;
  }

  std::optional<text::StreamDecoder> open_words(const std::filesystem::path& folder) const {
    if (!tokenizer_.empty()) return text::StreamDecoder(text::Tokenizer(resolve(tokenizer_, Fetch::tokenizer)));
    if (detail::is_present(folder / "tokenizer.json")) return text::StreamDecoder(text::Tokenizer(folder));
    note(detail::concat("lamina: ", folder, " has no tokenizer.json, so no words are shown; see --tokenizer"));
    return std::nullopt;
  }

  /// Words go to standard output, unless the audio does.
  void say(const std::string& words) {
    if (words.empty()) return;
    line_open_ = words.back() != '\n';
    if (output_ != "-") return print(words);
    std::fwrite(words.data(), 1, words.size(), stderr);
  }

  bool words_meet_notes() const { return output_ == "-" || ::isatty(STDOUT_FILENO) != 0; }

  void converse(TalkStream& stream, const MimiConfig& codec, AudioReader& input, AudioWriter& output, Pace& pace) {
    const ProgressCallback bar = progress_bar("talking");
    std::vector<float> frame(codec.frame_size());
    while (const Index count = input.read(frame)) {
      std::fill(frame.begin() + count, frame.end(), 0.0F);
      MoshiReply reply;
      const bool late = pace.falls_behind(bench::seconds([&] { reply = stream.step(frame); }));
      output.write(reply.samples);
      say(reply.text);
      const bool mid_line = line_open_ && words_meet_notes();
      if (late && mid_line) say("\n");
      if (late) note("lamina: falling behind real time: " + pace.summary() + "; try --weights int4 or --backend cuda");
      if (!mid_line) show_progress(bar, input);
    }
  }

  int run() override {
    refuse_same_file(input_, output_);
    const std::filesystem::path folder = resolve(common_.model);
    const std::string& family = family_of(common_, folder).name;
    if (family != "moshi") throw InputError(folder, ": ", family, " is not Moshi");
    const auto config = read_config<MoshiConfig>(folder);
    AudioReader input = open_audio_input(input_, config.codec.sample_rate);
    AudioWriter output = open_audio_output(output_, config.codec.sample_rate);
    std::optional<text::StreamDecoder> words = open_words(folder);
    MoshiOptions options{.sampling = sampling(), .capacity = common_.context.value_or(StateOptions::kEndless)};
    if (words) options.decode_text = [&](TokenId id) { return words->push(id); };
    const auto stream = provided<OpenTalkStream>(common_)(
        common_, shuffled_depth_ ? unshuffle_moshi_depth(open_checkpoint(folder)) : open_checkpoint(folder), config,
        options);
    if (input_ == "-") hang_up_on_interrupt();
    Pace pace(config.codec.frame_seconds());
    converse(*stream, config.codec, input, output, pace);
    if (words) say(words->finish());
    if (line_open_) say("\n");
    output.finish();
    if (output.position() > 0) note(pace.summary());
    return 0;
  }

  Common common_;
  std::string input_;
  std::string output_;
  std::string tokenizer_;
  std::optional<double> temperature_;
  std::optional<double> text_temperature_;
  std::optional<Index> top_k_;
  std::optional<Index> text_top_k_;
  bool shuffled_depth_ = false;
  bool line_open_ = false;
};

const bool kAdded = add_command<Codec>("codec", "Turn audio into Mimi's codes, or back") &&
                    add_command<Talk>("talk", "Talk with Moshi, between files or pipes");

}  // namespace
}  // namespace lamina::cli
