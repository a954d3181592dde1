// Mimi and Moshi on one backend.
#include <algorithm>
#include <optional>

#include <lamina/core/steps.hpp>
#include <lamina/layers/auto_linear.hpp>
#include <lamina/pipelines/mimi/detail/transposed_codes.hpp>

#include "backend.hpp"
#include "family.hpp"
#include "frame_bench.hpp"
#include "streams.hpp"

namespace lamina::cli {
namespace {

using Talker = Moshi<B, AutoLinear<B>>;

class Codec : public CodecStream {
 public:
  Codec(const Common& common, const std::filesystem::path& folder)
      : ctx_(common.context_options()),
        mimi_(load_mimi<B>(folder, common.load_options())),
        ear_(mimi_.make_encoder_state(ctx_)),
        voice_(mimi_.make_decoder_state(ctx_)) {}

  std::vector<TokenId> encode(std::span<const float> samples, Index codebooks) override {
    return ctx_.download(samples.empty() ? mimi_.finish(ctx_, codebooks, ear_)
                                         : mimi_.encode(ctx_, samples, codebooks, ear_));
  }

  std::vector<float> decode(std::span<const TokenId> codes, Index codebooks) override {
    return ctx_.download(mimi_.decode(ctx_, codes, codebooks, voice_));
  }

 private:
  Context<B> ctx_;
  Mimi<B> mimi_;
  MimiEncoderState<B> ear_;
  MimiDecoderState<B> voice_;
};

class Talk : public TalkStream {
 public:
  Talk(const Common& common, const WeightSource& source, const MoshiConfig& config, const MoshiOptions& options)
      : ctx_(common.context_options()),
        moshi_(load<Talker>(source, config, common.load_options())),
        dialogue_(ctx_, moshi_, options) {}

  MoshiReply step(std::span<const float> samples) override { return dialogue_.step(samples); }

 private:
  Context<B> ctx_;
  Talker moshi_;
  MoshiDialogue<B, AutoLinear<B>> dialogue_;
};

std::unique_ptr<CodecStream> open_codec(const Common& common, const std::filesystem::path& folder) {
  return std::make_unique<Codec>(common, folder);
}

std::unique_ptr<TalkStream> open_talk(const Common& common, const WeightSource& source, const MoshiConfig& config,
                                      const MoshiOptions& options) {
  return std::make_unique<Talk>(common, source, config, options);
}

/// An input of [codebooks, frames], frame by frame.
std::vector<TokenId> frames_of(const ForwardRequest& request, const std::string& name) {
  const Shape shape = request.shape(name, 2);
  if (shape[0] == 0 || shape[1] == 0) throw InputError(request.inputs_path, ": ", name, " is empty");
  return detail::transposed_codes(request.ids(name, 2), shape[1]);
}

StoredTensor codes_tensor(const std::vector<TokenId>& frames, Index codebooks) {
  return ids_tensor({codebooks, std::ssize(frames) / codebooks}, detail::transposed_codes(frames, codebooks));
}

TensorMap forward_mimi(const Common& common, const ForwardRequest& request) {
  if (!request.has("waveform") && !request.has("codes")) {
    throw InputError(request.inputs_path, R"(: there is no tensor "waveform" and no tensor "codes")");
  }
  Context<B> ctx(common.context_options());
  const Mimi<B> mimi = load_mimi<B>(request.folder, common.load_options());
  const Tracer<B> tracer(ctx, request.trace);
  TensorMap outputs;
  if (request.has("waveform")) {
    const std::vector<float> samples = request.floats("waveform", 1);
    if (samples.empty()) throw InputError(request.inputs_path, ": waveform is empty");
    const Index codebooks = mimi.config().codebooks();
    outputs.emplace("encoded_codes", codes_tensor(ctx.download(mimi.encode(ctx, samples, codebooks)), codebooks));
  }
  if (request.has("codes")) {
    const Tensor<B> samples = mimi.decode(ctx, frames_of(request, "codes"), request.shape("codes", 2)[0]);
    outputs.emplace("decoded_waveform", StoredTensor({samples.rows()}, ctx.download(samples)));
  }
  return outputs;
}

/// The tokens that steps 0 to T are fed when each prediction is replaced by the given one: [T + 1, 1 + 2K].
std::vector<TokenId> forced_tokens(const MoshiConfig& config, const ForwardRequest& request,
                                   const std::vector<TokenId>& user) {
  const Index frames = std::ssize(user) / config.codebooks;
  if (request.shape("text_ids", 1)[0] != frames || request.shape("audio_codes", 2) != request.shape("user_codes", 2)) {
    throw InputError(request.inputs_path, ": text_ids, audio_codes and user_codes must have the same frames");
  }
  const std::vector<TokenId> text = request.ids("text_ids", 1);
  const std::vector<TokenId> own = frames_of(request, "audio_codes");
  std::vector<TokenId> tokens;
  const auto feed = [&](const std::vector<TokenId>& stream, Index at, Index entries) {
    if (at >= 0) detail::check_id(stream[at], entries);
    tokens.push_back(at >= 0 ? stream[at] : static_cast<TokenId>(entries));
  };
  for (Index step = 0; step <= frames; ++step) {
    feed(text, step - 1, config.vocab_size);
    for (const std::vector<TokenId>* codes : {&own, &user}) {
      for (Index codebook = 0; codebook < config.codebooks; ++codebook) {
        feed(*codes, (step - (codebook == 0 ? 1 : 2)) * config.codebooks + codebook, config.audio_vocab_size);
      }
    }
  }
  return tokens;
}

void add_forced_logits(Context<B>& ctx, const Talker& moshi, const std::vector<TokenId>& fed, TensorMap& outputs) {
  const MoshiConfig& config = moshi.config();
  const Tensor<B, TokenId> tokens = ctx.upload(fed, 1 + 2 * config.codebooks);
  const Index steps = tokens.rows() - 1;
  State<B> temporal = moshi.temporal().make_state(ctx, {.capacity = steps});
  const auto advance = [&](Context<B>& /*ctx*/, View<B, TokenId> rows, const Batch<B>& batch, Outputs /*all*/) {
    return moshi.temporal()(ctx, rows, batch);
  };
  const Tensor<B> hidden = run_in_steps(ctx, advance, tokens.slice_rows(0, steps), temporal, Outputs::all);
  outputs.emplace("text_logits",
                  StoredTensor({steps, config.vocab_size}, ctx.download(moshi.temporal().text_logits(ctx, hidden))));
  const Tensor<B> logits = ctx.tensor(steps * config.codebooks, config.audio_vocab_size);
  State<B> depth = moshi.depth().make_state(ctx);
  for (Index row = 0; row < logits.rows(); ++row) {
    const Index step = row / config.codebooks;
    if (depth.position() == config.codebooks) depth.reset();
    Batch<B> level(ctx, depth, 1);
    const View<B, TokenId> previous = tokens.slice_rows(step + 1, 1).slice_cols(depth.position(), 1);
    ctx(op::Copy{}, logits.slice_rows(row, 1), moshi.depth()(ctx, hidden.slice_rows(step, 1), previous, level));
    level.advance();
  }
  outputs.emplace("audio_logits", StoredTensor({steps, config.codebooks, logits.cols()}, ctx.download(logits)));
}

void add_greedy_frames(Context<B>& ctx, const Talker& moshi, std::span<const TokenId> user, TensorMap& outputs) {
  const Index codebooks = moshi.config().codebooks;
  const Index frames = std::ssize(user) / codebooks;
  MoshiState<B> state(ctx, moshi, frames + 1);
  MoshiGenerator generator(ctx, moshi, state, {.text = {}, .audio = {}});
  std::vector<TokenId> text;
  std::vector<TokenId> codes;
  for (Index frame = 0; frame < frames; ++frame) {
    const MoshiFrame said = generator.step(user.subspan(frame * codebooks, codebooks));
    text.push_back(said.text);
    codes.insert(codes.end(), said.codes.begin(), said.codes.end());
  }
  outputs.emplace("greedy_text_ids", ids_tensor({frames}, text));
  outputs.emplace("greedy_audio_codes", codes_tensor(codes, codebooks));
}

TensorMap forward_moshi(const Common& common, const ForwardRequest& request) {
  const auto config = read_config<MoshiConfig>(request.folder);
  const std::vector<TokenId> user = frames_of(request, "user_codes");
  if (request.shape("user_codes", 2)[0] != config.codebooks) {
    throw InputError(request.inputs_path, ": user_codes is ", describe(request.shape("user_codes", 2)), "; expected ",
                     config.codebooks, " codebooks");
  }
  const bool forced = request.has("text_ids") || request.has("audio_codes");
  const std::vector<TokenId> fed = forced ? forced_tokens(config, request, user) : std::vector<TokenId>();
  Context<B> ctx(common.context_options());
  const auto moshi = load<Talker>(open_checkpoint(request.folder), config, common.load_options());
  TensorMap outputs;
  if (forced) (Tracer<B>(ctx, request.trace), add_forced_logits(ctx, moshi, fed, outputs));
  (Tracer<B>(ctx, forced ? nullptr : request.trace), add_greedy_frames(ctx, moshi, user, outputs));
  return outputs;
}

template <class Model>
BindReport inspect(const Common& common, const std::filesystem::path& folder, const WeightSource& source) {
  return match_keys<Model>(source, read_config<typename Model::Config>(folder), common.load_options());
}

/// A config's defaults are the published sizes, so a preset needs none.
template <class Model>
Figures time_model(const Common& common, const BenchRequest& request) {
  using Config = typename Model::Config;
  constexpr bool talks = std::same_as<Model, Talker>;
  const bool preset = !request.preset.empty();
  const Config config = preset ? Config::from(ConfigFile()) : read_config<Config>(request.folder);
  const RandomFormat format{static_cast<std::uint64_t>(common.seed.value_or(0)), talks ? DType::bf16 : DType::f32};
  const WeightSource source = preset ? random_weights(format) : open_checkpoint(request.folder);
  const LoadOptions options = common.load_options();
  const BindReport report = match_keys<Model>(source, config, options);
  Context<B> ctx(common.context_options());
  std::optional<Model> model;
  const double load_s = bench::seconds([&] { model = load<Model>(source, config, options); });
  Figures figures;
  double frame_s = 0.0;
  double bytes = 0.0;
  if constexpr (talks) {
    frame_s = time_dialogue(ctx, *model, request, figures).median();
    bytes = bytes_per_frame(report, options.weights, config.codec, config.codebooks);
    figures.emplace_back("real_time_factor", frame_s / config.codec.frame_seconds());
  } else {
    const Index codebooks = request.codebooks.value_or(std::min<Index>(8, config.codebooks()));
    frame_s = time_codec(ctx, *model, request, codebooks, figures).median();
    bytes = bytes_per_frame(report, options.weights, config, codebooks);
    figures.insert(figures.end(), {{"codebooks", codebooks}, {"real_time_factor", frame_s / config.frame_seconds()}});
  }
  figures.insert(figures.end(),
                 {{"load_s", load_s}, {"peak_bytes", peak_bytes()}, {"weight_bytes_per_frame", std::round(bytes)}});
  model.reset();
  const double bandwidth = bench::measure_limits(ctx).bytes_per_s;
  figures.insert(figures.end(),
                 {{"bandwidth_gb_per_s", bandwidth / 1e9}, {"frame_share_of_bandwidth", bytes / frame_s / bandwidth}});
  return figures;
}

bool is_mimi(const std::filesystem::path& /*folder*/, const ConfigFile& file) {
  return file.get<std::string>("model_type", "") == "mimi";
}

bool is_moshi(const std::filesystem::path& /*folder*/, const ConfigFile& file) {
  return file.get<std::string>("model_type", "") == "moshi";
}

bool add_families() noexcept {
  return add_family(kBackend, {"mimi", {"mimi"}, is_mimi, inspect<Mimi<B>>, forward_mimi, time_model<Mimi<B>>}) &&
         add_family(kBackend, {"moshi", {"moshi"}, is_moshi, inspect<Talker>, forward_moshi, time_model<Talker>});
}

const bool kAdded =
    add_families() && provide<OpenCodecStream>(kBackend, open_codec) && provide<OpenTalkStream>(kBackend, open_talk);

}  // namespace
}  // namespace lamina::cli
