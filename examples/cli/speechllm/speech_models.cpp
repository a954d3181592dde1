// SpeechLLM, WavLM and wav2vec 2.0 on one backend.
#include <algorithm>

#include <lamina/layers/auto_linear.hpp>
#include <lamina/models/speechllm.hpp>
#include <lamina/models/wav2vec2.hpp>

#include "backend.hpp"
#include "family.hpp"
#include "listeners.hpp"
#include "speech_bench.hpp"

namespace lamina::cli {
namespace {

namespace fs = std::filesystem;

StoredTensor stored(Context<B>& ctx, View<B> x) { return {{x.rows(), x.cols()}, ctx.download(x)}; }

/// Random weights are F32, as the published ones are.
WeightSource bench_weights(const Common& common, const BenchRequest& request) {
  if (request.preset.empty()) return open_checkpoint(request.folder);
  return random_weights({.seed = static_cast<std::uint64_t>(common.seed.value_or(0)), .dtype = DType::f32});
}

template <class Model>
class ModelTranscription : public Transcription {
 public:
  ModelTranscription(const Common& common, const fs::path& folder, const TranscriberOptions& options)
      : ctx_(common.context_options()),
        model_(load<Model>(folder, common.load_options())),
        transcriber_(ctx_, model_, CtcVocabulary::read(folder), options) {}

  std::string push(std::span<const float> samples) override { return transcriber_.push(samples); }
  std::string finish() override { return transcriber_.finish(); }
  void reset() override { transcriber_.reset(); }

 private:
  Context<B> ctx_;
  Model model_;
  Transcriber<B, Model> transcriber_;
};

/// An encoder by itself, under a CTC head, or under its prefix beside some other head, which is left out.
template <class Encoder>
struct EncoderFamily {
  using Config = typename Encoder::Config;
  using WithHead = Ctc<B, Encoder>;

  static bool recognises(const fs::path& /*folder*/, const ConfigFile& file) {
    return file.get<std::string>("model_type", "") == Config::kModelType;
  }

  static bool has_head(const fs::path& folder, const WeightSource& source) {
    const auto names = ConfigFile::read(folder / "config.json").list<std::string>("architectures");
    return source.tensors.contains("lm_head.weight") || (!names.empty() && names.front().ends_with("ForCTC"));
  }

  static LoadOptions encoder_options(const Common& common, const WeightSource& source) {
    LoadOptions options = common.load_options();
    const std::string prefix(Config::kModelType);
    if (source.tensors.contains(prefix + ".encoder.layer_norm.weight")) options.prefix = prefix;
    return options;
  }

  static BindReport inspect(const Common& common, const fs::path& folder, const WeightSource& source) {
    if (!has_head(folder, source)) {
      return match_keys<Encoder>(source, read_config<Config>(folder), encoder_options(common, source));
    }
    return match_keys<WithHead>(source, read_config<typename WithHead::Config>(folder), common.load_options());
  }

  static TensorMap forward(const Common& common, const ForwardRequest& request) {
    const std::vector<float> samples = request.floats("waveform", 1);
    const WeightSource source = open_checkpoint(request.folder);
    Context<B> ctx(common.context_options());
    const Tracer<B> tracer(ctx, request.trace);
    if (has_head(request.folder, source)) {
      const auto model = load<WithHead>(request.folder, common.load_options());
      return {{"logits", stored(ctx, model(ctx, samples))}};
    }
    const auto model = load<Encoder>(request.folder, encoder_options(common, source));
    return {{"hidden", stored(ctx, model(ctx, samples))}};
  }

  static Config preset() {
    if constexpr (std::same_as<Config, WavLmConfig>) return DescriberConfig::from({}).encoder;
    return Config::from({});
  }

  static Figures time_model(const Common& common, const BenchRequest& request) {
    const bool invented = !request.preset.empty();
    const Config config = invented ? preset() : read_config<Config>(request.folder);
    const WeightSource source = bench_weights(common, request);
    SpeechBench<B> timed(common, request, invented ? 16000 : WaveformPreprocessor::read(request.folder).sample_rate);
    const Encoder model =
        timed.time_load([&] { return load<Encoder>(source, config, encoder_options(common, source)); });
    timed.time_encoder(std::cref(model), config.features.samples_for(1));
    return timed.figures();
  }

  static std::unique_ptr<Transcription> open(const Common& common, const fs::path& folder,
                                             const TranscriberOptions& options) {
    if (!has_head(folder, open_checkpoint(folder))) {
      throw InputError(folder,
                       ": this encoder has no CTC head, so it gives no text; `forward` writes its hidden states");
    }
    return std::make_unique<ModelTranscription<WithHead>>(common, folder, options);
  }

  static bool add(const char* preset_name) noexcept {
    return add_family(kBackend,
                      {std::string(Config::kModelType), {preset_name}, recognises, inspect, forward, time_model});
  }
};

std::unique_ptr<Transcription> open_transcription(const Common& common, const fs::path& folder,
                                                  const TranscriberOptions& options) {
  const bool wavlm = family_of(common, folder).name == WavLmConfig::kModelType;
  return (wavlm ? EncoderFamily<WavLm<B>>::open : EncoderFamily<Wav2Vec2<B>>::open)(common, folder, options);
}

using Model = SpeechLlm<B, WavLm<B>, Llama<B, AutoLinear<B>>>;

class ModelDescriber : public Describer {
 public:
  ModelDescriber(const Common& common, const fs::path& folder, const DescriberConfig& config)
      : ctx_(common.context_options()),
        model_(load<Model>(open_checkpoint(folder), config, common.load_options())),
        state_(model_.make_state(ctx_, {.capacity = common.capacity(config.decoder.max_positions)})) {}

  Generation answer(std::span<const float> samples, const SpeechPrompt& prompt,
                    const GenerateOptions& options) override {
    state_.reset();
    return model_.answer(ctx_, samples, prompt, state_, options);
  }

 private:
  Context<B> ctx_;
  Model model_;
  State<B> state_;
};

std::unique_ptr<Describer> open_describer(const Common& common, const fs::path& folder, const DescriberConfig& config) {
  return std::make_unique<ModelDescriber>(common, folder, config);
}

/// Its `model_type`, "custom_model", identifies nothing.
bool recognises(const fs::path& /*folder*/, const ConfigFile& file) {
  return std::ranges::count(file.list<std::string>("architectures"), "SpeechLLMModel") != 0 ||
         (file.has("audio_encoder_name") && file.has("llm_model_name"));
}

BindReport inspect(const Common& common, const fs::path& folder, const WeightSource& source) {
  return match_keys<Model>(source, read_config<DescriberConfig>(folder), common.load_options());
}

std::optional<SpeechPrompt> prompt_in(const ForwardRequest& request) {
  if (!request.has("pre_ids") && !request.has("post_ids") && !request.has("output_ids") && request.greedy == 0) {
    return std::nullopt;
  }
  SpeechPrompt prompt{request.ids("pre_ids", 1), request.ids("post_ids", 1)};
  for (const TokenId id : request.ids("output_ids", 1)) prompt.after.push_back(id);
  return prompt;
}

TensorMap forward(const Common& common, const ForwardRequest& request) {
  const std::vector<float> samples = request.floats("waveform", 1);
  const std::optional<SpeechPrompt> prompt = prompt_in(request);
  const auto config = read_config<DescriberConfig>(request.folder);
  const Index beside_clip = prompt ? prompt->size() + std::max<Index>(0, request.greedy - 1) : 0;
  config.check_clip(std::ssize(samples),
                    prompt ? common.capacity(config.decoder.max_positions) - beside_clip : StateOptions::kEndless);
  const auto model = load<Model>(open_checkpoint(request.folder), config, common.load_options());
  Context<B> ctx(common.context_options());
  std::optional<Tracer<B>> tracer(std::in_place, ctx, request.trace);
  const Tensor<B> hidden = model.encoder()(ctx, samples);
  const Tensor<B> clip = model.connector()(ctx, hidden);
  TensorMap outputs{{"audio_hidden", stored(ctx, hidden)}, {"audio_embeds", stored(ctx, clip)}};
  if (!prompt) return outputs;
  State<B> state = model.make_state(ctx, {.capacity = clip.rows() + beside_clip});
  const Tensor<B> logits = model.decoder()(ctx, View<B>(model.embed(ctx, *prompt, clip)), state, Outputs::all);
  outputs.emplace("logits", stored(ctx, logits));
  tracer.reset();
  if (request.greedy == 0) return outputs;
  Generator generator(ctx, model.decoder(), state);
  const auto last = logits.slice_rows(logits.rows() - 1, 1);
  outputs.emplace("greedy_ids",
                  ids_tensor({request.greedy}, generate(generator, last, {.max_tokens = request.greedy}).tokens));
  return outputs;
}

Figures time_model(const Common& common, const BenchRequest& request) {
  const auto config = request.preset.empty() ? read_config<DescriberConfig>(request.folder) : DescriberConfig::from({});
  WeightSource source = bench_weights(common, request);
  if (source.invention) source.lora = config.lora;
  SpeechBench<B> timed(common, request, config.preprocessor.sample_rate);
  config.check_clip(timed.samples(), StateOptions::kEndless);
  const Model model = timed.time_load([&] { return load<Model>(source, config, common.load_options()); });
  const auto encode = [&](Context<B>& ctx, std::span<const float> samples) {
    return model.connector()(ctx, model.encoder()(ctx, samples));
  };
  timed.time_decoder(model, timed.time_encoder(encode, config.samples_for(1)));
  return timed.figures();
}

const bool kAdded = add_family(kBackend, {"speechllm", {"speechllm"}, recognises, inspect, forward, time_model}) &&
                    EncoderFamily<WavLm<B>>::add("wavlm-large") && EncoderFamily<Wav2Vec2<B>>::add("wav2vec2-base") &&
                    provide<OpenTranscription>(kBackend, open_transcription) &&
                    provide<OpenDescriber>(kBackend, open_describer);

}  // namespace
}  // namespace lamina::cli
