// `codec` and `talk`: audio through Mimi, and a conversation with Moshi.
#include <algorithm>
#include <cstdio>
#include <optional>
#include <utility>

#include <unistd.h>

#include <lamina/bench/timing.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/pipelines/codec.hpp>
#include <lamina/pipelines/mimi/codes_file.hpp>
#include <lamina/pipelines/talk.hpp>

#include "audio_ends.hpp"
#include "common.hpp"
#include "input.hpp"

namespace lamina::cli {
namespace {

class Transcode : public Command {
  static constexpr Index kChunkFrames = 32;

  void declare(Flags& flags) override {
    flags.choice("direction", direction_, {"encode", "decode"}, "From audio to codes, or back");
    common_.declare(flags);
    flags.text("input", input_, "An audio file or a file of codes; - is standard input");
    flags.text("-o,--output", output_, "A file of codes, or a .wav or .flac file; - is standard output", true);
    flags.whole("--codebooks", codebooks_, {1, 1024}, "The leading codebooks to use; all by default");
  }

  int run() override {
    common_.outputs.add(output_, direction_ == "encode" ? OutputNames::Content::tensors : OutputNames::Content::audio);
    common_.outputs.spare_input(input_);
    const auto [folder, options] = common_.locate_model(CodecPipeline::check);
    CodecPipeline codec(common_.families(), folder, options);
    const auto config = read_config<MimiConfig>(folder);
    if (direction_ == "encode") {
      encode(codec, config);
    } else {
      decode(codec, config);
    }
    return 0;
  }

  void encode(CodecPipeline& codec, const MimiConfig& config) const {
    MimiCodes clip = MimiCodes{config.codebooks()}.leading(codebooks_.value_or(config.codebooks()));
    std::optional<StopRequest> stop;
    if (is_live(input_)) stop.emplace(StopRequest::On::recording, input_path(input_));
    AudioReader input = open_audio_input(input_, config.sample_rate);
    auto output = output_ == "-" ? MimiCodesWriter(STDOUT_FILENO, "standard output") : MimiCodesWriter(output_);
    const ProgressCallback bar = progress_bar("encoding");
    const auto keep = [&](const std::vector<TokenId>& codes) {
      clip.codes.insert(clip.codes.end(), codes.begin(), codes.end());
    };
    std::vector<float> chunk(kChunkFrames * config.frame_size());
    while (const Index count = input.read(chunk)) {
      keep(codec.push_samples(std::span(chunk).first(count), clip.codebooks));
      show_progress(bar, input);
    }
    keep(codec.finish(clip.codebooks));
    clip.samples = input.position();
    output.write(clip, config);
  }

  MimiCodes read_codes(const MimiConfig& config) const {
    if (input_ != "-") return MimiCodes::from(read_safetensors(input_), config, input_);
    refuse_terminal_input();
    const std::string bytes = read_input("-");
    const char* name = "standard input";
    return MimiCodes::from(parse_safetensors(std::as_bytes(std::span(bytes)), name), config, name);
  }

  void decode(CodecPipeline& codec, const MimiConfig& config) const {
    MimiCodes clip = read_codes(config);
    if (codebooks_) clip = clip.leading(*codebooks_);
    AudioWriter output = open_audio_output(output_, config.sample_rate);
    const ProgressCallback bar = progress_bar("decoding");
    for (std::span<const TokenId> left = clip.codes; !left.empty();) {
      const std::span chunk = left.first(std::min(std::ssize(left), kChunkFrames * clip.codebooks));
      left = left.subspan(chunk.size());
      const std::vector<float> samples = codec.push_codes(chunk, clip.codebooks);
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
    return concat(frames_, " frames took ", fixed(1e3 * busy_ / static_cast<double>(frames_), 1), " ms each, and last ",
                  fixed(1e3 * frame_seconds_, 1), " ms");
  }

 private:
  double frame_seconds_;
  Index frames_ = 0;
  double busy_ = 0.0;
  double lag_ = 0.0;
  bool warned_ = false;
};

class Talk : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.text("input", input_,
               "An audio file, or - for one or for mono 16-bit samples at the model's rate on standard input");
    flags.text("-o,--output", output_, "A .wav or .flac file, or - for such bare samples on standard output", true);
    flags.text("--tokenizer", tokenizer_, "Another folder or hub name to take the tokenizer from");
    flags.number("--temperature", temperature_, {0, 100}, "Of audio and text; 0 is greedy. 0.8 and 0.7 by default");
    flags.number("--text-temperature", text_temperature_, {0, 100}, "Of the text alone");
    flags.whole("--top-k", top_k_, {0, 1 << 24}, "Of audio and text; 0 keeps all. 250 and 25 by default");
    flags.whole("--text-top-k", text_top_k_, {0, 1 << 24}, "Of the text alone");
    flags.flag("--shuffled-depth", shuffled_depth_, "Reorders depth weights that a draft converter cut wrongly");
  }

  TalkPipeline open_model() const {
    auto [folder, options] = common_.locate_model(TalkPipeline::check);
    options.load.notice = [tell = options.load.notice](std::string_view line) {
      tell(concat(line, line.find("tokenizer.json") != line.npos ? "; see --tokenizer" : ""));
    };
    const std::filesystem::path tokenizer = tokenizer_.empty() ? "" : resolve(tokenizer_, Fetch::tokenizer);
    common_.outputs.spare_model(tokenizer);
    return {common_.families(),
            folder,
            options,
            {.tokenizer = tokenizer,
             .seed = common_.seed_or_fresh(),
             .temperature = temperature_,
             .top_k = top_k_,
             .text_temperature = text_temperature_,
             .text_top_k = text_top_k_,
             .shuffled_depth = shuffled_depth_,
             .defer_loading = true}};
  }

  void say(const std::string& words) {
    if (words.empty()) return;
    line_open_ = words.back() != '\n';
    print_to(words_, words);
  }

  bool words_meet_notes() const { return words_ == stderr || ::isatty(STDOUT_FILENO) != 0; }

  void converse(TalkPipeline& model, AudioReader& input, AudioWriter& output, Pace& pace, const StopRequest& stop) {
    const ProgressCallback bar = progress_bar("talking");
    std::vector<float> frame(model.frame_size());
    while (const Index count = input.read(frame)) {
      std::fill(frame.begin() + count, frame.end(), 0.0F);
      TalkReply reply;
      const bool late = pace.falls_behind(bench::seconds([&] { reply = model.push(frame); }));
      output.write(reply.samples);
      say(reply.text);
      const bool mid_line = line_open_ && words_meet_notes();
      if (late && mid_line) say("\n");
      if (late) note("lamina: falling behind real time: " + pace.summary() + "; try --weights int4 or --backend cuda");
      if (!mid_line) show_progress(bar, input);
      if (stop.stops_job()) return;
    }
  }

  int run() override {
    common_.outputs.add(output_, OutputNames::Content::audio);
    common_.outputs.spare_input(input_);
    if (input_ == "-") refuse_terminal_input();
    words_ = is_standard_output(output_) ? stderr : stdout;
    TalkPipeline model = open_model();
    // Both ends are checked before the weights load, except that a live input would wait here for its first samples.
    std::optional<AudioReader> input;
    if (!is_live(input_)) input = open_audio_input(input_, model.sample_rate());
    AudioWriter output = open_audio_output(output_, model.sample_rate());
    model.reset();
    const StopRequest stop = stop_request_for(input_);
    if (!input) input = open_audio_input(input_, model.sample_rate());
    Pace pace(static_cast<double>(model.frame_size()) / static_cast<double>(model.sample_rate()));
    converse(model, *input, output, pace, stop);
    say(model.finish().text);
    if (line_open_) say("\n");
    output.finish();
    if (output.position() > 0) note(pace.summary());
    end_if_interrupted(input_);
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
  std::FILE* words_ = nullptr;  // Standard output, unless the audio goes there.
  bool line_open_ = false;
};

const bool kMoshiAdded = add_command<Transcode>("codec", "Turn audio into Mimi's codes, or back") &&
                         add_command<Talk>("talk", "Talk with Moshi, between files or pipes");

}  // namespace
}  // namespace lamina::cli
