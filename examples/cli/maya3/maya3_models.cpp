// Maya3 and its codec on one backend.
#include <algorithm>
#include <optional>

#include <lamina/layers/auto_linear.hpp>
#include <lamina/pipelines/maya3/speak.hpp>

#include "backend.hpp"
#include "family.hpp"
#include "maya3_bench.hpp"
#include "synthesizer.hpp"
#include "lamina/pipelines/detail/text_presets.hpp"

namespace lamina::cli {
namespace {

using Model = Maya3<B, AutoLinear<B>>;

/// The flags about weights are for Maya3. The codec is small beside it, and stays as it is stored.
LoadOptions codec_options(LoadOptions options) {
  options.weights = WeightFormat::stored;
  options.weight_rules.clear();
  options.adapter.clear();
  return options;
}

class Loaded : public Synthesizer {
 public:
  Loaded(const Common& common, Maya3Config config, const std::filesystem::path& codec)
      : common_(common),
        config_(std::move(config)),
        ctx_(common.context_options()),
        codec_(load_mimi<B>(codec, codec_options(common.load_options()))) {}

  std::vector<TokenId> encode(std::span<const float> samples) override {
    return maya3::encode_clip(ctx_, codec_, config_, samples);
  }

  void load_model(const std::filesystem::path& folder, Index codebooks) override {
    detail::tts::check_codec(codec_.config(), config_, codebooks);
    model_ = load<Model>(open_checkpoint(folder), config_, common_.load_options());
  }

  std::vector<maya3::Spoken> speak(const maya3::Script& script, const maya3::SpeechOptions& options,
                                   maya3::AudioCallback on_audio) override {
    return maya3::speak(ctx_, model_.value(), codec_, script, options, on_audio);
  }

 private:
  Common common_;
  Maya3Config config_;
  Context<B> ctx_;
  Mimi<B> codec_;
  std::optional<Model> model_;
};

std::unique_ptr<Synthesizer> open_synthesizer(const Common& common, const Maya3Config& config,
                                              const std::filesystem::path& codec) {
  return std::make_unique<Loaded>(common, config, codec);
}

bool recognises(const std::filesystem::path& folder, const ConfigFile& file) {
  return detail::is_present(folder / "maya3_config.json") || file.get<std::string>("model_type", "") == "maya3";
}

BindReport inspect(const Common& common, const std::filesystem::path& folder, const WeightSource& source) {
  return match_keys<Model>(source, Maya3Config::read(folder), common.load_options());
}

std::vector<TokenId> frames_in(const ForwardRequest& request, const std::string& name, const Maya3Config& config) {
  if (request.shape(name, 2)[1] != config.codebooks) {
    throw InputError(request.inputs_path, ": ", name, " is ", describe(request.shape(name, 2)), "; expected [frames, ",
                     config.codebooks, "]");
  }
  return request.ids(name, 2);
}

maya3::Conditioning conditioning_in(const ForwardRequest& request, const Maya3Config& config) {
  maya3::Conditioning given;
  if (request.has("speaker")) given.speaker = request.floats("speaker", 1);
  if (request.has("speaker") && given.speaker.empty()) throw InputError(request.inputs_path, ": speaker is empty");
  if (request.has("ref_ids") || request.has("ref_codes")) {
    given.reference_ids = request.ids("ref_ids", 1);
    given.reference_codes = frames_in(request, "ref_codes", config);
  }
  return given;
}

using Stream = maya3::FrameStream<B, AutoLinear<B>>;

TensorMap teacher_forced(Context<B>& ctx, Stream& stream, std::span<const TokenId> codes, Index codebook_size) {
  const Index levels = stream.codebooks();
  const Index frames = std::ssize(codes) / levels;
  std::vector<float> first;
  std::vector<float> depth;
  const auto append = [](std::vector<float>& to, const auto& values) {
    to.insert(to.end(), values.begin(), values.end());
  };
  append(first, stream.logits());
  for (Index frame = 0; frame < frames; ++frame) {
    append(depth, ctx.download(stream.force(codes.subspan(frame * levels, levels))));
    stream.advance();
    append(first, stream.logits());
  }
  return {{"cb0_logits", StoredTensor({frames + 1, codebook_size + 1}, first)},
          {"depth_logits", StoredTensor({frames, levels - 1, codebook_size}, depth)}};
}

StoredTensor greedy_frames(Stream& stream, Index frames) {
  std::vector<TokenId> codes;
  for (Index frame = 0; frame < frames; ++frame) {
    if (frame > 0) stream.advance();
    const std::span<const float> logits = stream.logits();
    const auto best = std::max_element(logits.begin(), logits.end() - 1) - logits.begin();
    const std::span<const TokenId> chosen = stream.complete(static_cast<TokenId>(best));
    codes.insert(codes.end(), chosen.begin(), chosen.end());
  }
  return ids_tensor({frames, stream.codebooks()}, codes);
}

TensorMap forward(const Common& common, const ForwardRequest& request) {
  const Maya3Config config = Maya3Config::read(request.folder);
  const std::vector<TokenId> prompt = request.ids("prompt_ids", 1);
  const std::vector<TokenId> codes =
      request.has("codes") ? frames_in(request, "codes", config) : std::vector<TokenId>();
  const maya3::Conditioning conditioning = conditioning_in(request, config);
  const Index needed = conditioning.rows(config) + std::ssize(prompt) +
                       std::max(std::ssize(codes) / config.codebooks, request.greedy - 1);
  const Index capacity = common.capacity(config.backbone.max_positions);
  if (needed > capacity)
    throw InputError("the context is full: the inputs need ", needed, " positions, and --context is ", capacity);
  Context<B> ctx(common.context_options());
  const auto model = load<Model>(open_checkpoint(request.folder), config, common.load_options());
  std::optional<Tracer<B>> tracer(std::in_place, ctx, request.trace);
  Stream stream(ctx, model, conditioning, {.capacity = std::max<Index>(1, needed)});
  stream.start(prompt);
  TensorMap outputs = teacher_forced(ctx, stream, codes, config.codebook_size);
  tracer.reset();
  if (!request.has("codes")) outputs.erase("depth_logits");
  if (request.greedy == 0) return outputs;
  stream.start(prompt);
  outputs.emplace("greedy_codes", greedy_frames(stream, request.greedy));
  return outputs;
}

/// A folder's codec is another checkpoint, so the published Mimi with random weights always stands in for it.
Figures time_model(const Common& common, const BenchRequest& request) {
  const bool preset = !request.preset.empty();
  Maya3Config config =
      preset ? Maya3Config::from({}, ConfigFile::parse(detail::kQwen3Preset)) : Maya3Config::read(request.folder);
  if (preset) config.backbone.vocab_size = 194548;
  MimiConfig codec_config = MimiConfig::from({});
  codec_config.quantizer.all.codebooks = config.codebooks;
  codec_config.quantizer.all.entries = config.codebook_size;
  if (request.codebooks) detail::check_codebooks(*request.codebooks, config.codebooks);
  const auto seed = static_cast<std::uint64_t>(common.seed.value_or(0));
  const WeightSource source = preset ? random_weights({seed}) : open_checkpoint(request.folder);
  const LoadOptions options = common.load_options();
  Context<B> ctx(common.context_options());
  std::optional<Model> model;
  const double load_s = bench::seconds([&] { model = load<Model>(source, config, options); });
  const auto codec = load<Mimi<B>>(random_weights({seed, DType::f32}), codec_config, codec_options(options));

  SpeechBench<B, AutoLinear<B>> timed(ctx, *model, codec, request);
  SpeechBench<B, AutoLinear<B>>::Times times;
  for (Index repeat = 0; repeat < request.repeats; ++repeat) {
    timed.run(times);
    timed.run_whole(times);
  }
  const double prompt_s = bench::quantile(times.prompt, 0.5);
  const double backbone_s = bench::quantile(times.backbone, 0.5);
  const double depth_s = bench::quantile(times.depth, 0.5);
  const double codec_s = bench::quantile(times.codec, 0.5);
  if (request.profiles != nullptr) timed.run(times, request);
  const double frame_s = backbone_s + depth_s + codec_s;
  const double bytes =
      bytes_per_frame(config, match_keys<Model>(source, config, options), options.weights, timed.codebooks());
  Figures figures{{"codebooks", timed.codebooks()},
                  {"backbone_ms_per_frame", 1e3 * backbone_s},
                  {"depth_ms_per_frame", 1e3 * depth_s},
                  {"codec_ms_per_frame", 1e3 * codec_s},
                  {"ms_per_frame", 1e3 * frame_s},
                  {"whole_frame_ms", 1e3 * bench::quantile(times.whole, 0.5)},
                  {"real_time_factor", frame_s / detail::tts::kFrameSeconds},
                  {"first_audio_ms", 1e3 * (prompt_s + depth_s + codec_s)},
                  {"load_s", load_s},
                  {"peak_bytes", peak_bytes()},
                  {"weight_bytes_per_frame", std::round(bytes)}};
  const double bandwidth = bench::measure_limits(ctx).bytes_per_s;
  figures.insert(figures.end(), {{"bandwidth_gb_per_s", bandwidth / 1e9},
                                 {"frame_share_of_bandwidth", bytes / (backbone_s + depth_s) / bandwidth}});
  return figures;
}

bool add() noexcept { return add_family(kBackend, {"maya3", {"maya3"}, recognises, inspect, forward, time_model}); }

const bool kAdded = add() && provide<OpenSynthesizer>(kBackend, open_synthesizer);

}  // namespace
}  // namespace lamina::cli
