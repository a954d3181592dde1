// Llama, Qwen3 and ChatGLM on one backend. They differ only in their configs, so one model type serves all.
#include <algorithm>

#include <lamina/layers/auto_linear.hpp>
#include <lamina/models/chatglm.hpp>
#include <lamina/models/qwen3.hpp>

#include "backend.hpp"
#include "family.hpp"
#include "presets.hpp"
#include "text_bench.hpp"
#include "text_stream.hpp"

namespace lamina::cli {
namespace {

using Model = CausalLm<B, AutoLinear<B>>;

std::string family_name(const ConfigFile& file) {
  const auto type = file.get<std::string>("model_type", "");
  return type == "mistral" || type == "qwen2" ? "llama" : type;
}

DecoderConfig config_from(const ConfigFile& file) {
  const std::string family = family_name(file);
  if (family == "chatglm") return ChatGlmConfig::from(file);
  if (family == "qwen3") return Qwen3Config::from(file);
  return LlamaConfig::from(file);
}

DecoderConfig config_in(const std::filesystem::path& folder) {
  return config_from(ConfigFile::read(folder / "config.json"));
}

Model load_model(const Common& common, const std::filesystem::path& folder) {
  const DecoderConfig config = config_in(folder);
  return load<Model>(open_checkpoint(folder), config, common.load_options());
}

class Stream : public TextStream {
 public:
  Stream(const Common& common, const std::filesystem::path& folder)
      : ctx_(common.context_options()),
        model_(load_model(common, folder)),
        state_(model_.make_state(ctx_, {.capacity = common.capacity(model_.config().max_positions)})) {}

  Generation complete(std::span<const TokenId> prompt, const GenerateOptions& options,
                      const TokenCallback& on_token) override {
    if (prompt.empty()) throw InputError("the prompt is empty");
    if (std::ssize(prompt) > state_.capacity()) {
      throw InputError("the context is full: the prompt has ", prompt.size(), " tokens, and --context is ",
                       state_.capacity());
    }
    Index kept = std::ranges::mismatch(seen_, prompt.first(prompt.size() - 1)).in1 - seen_.begin();
    if (!state_.can_rewind(kept)) kept = 0;
    state_.rewind(kept);
    Generator generator(ctx_, model_, state_, options.sampling);
    generator.remember(prompt.first(kept));
    Generation result = generate(generator, prompt.subspan(kept), options, on_token);
    seen_.assign(prompt.begin(), prompt.end());
    seen_.insert(seen_.end(), result.tokens.begin(), result.tokens.end());
    seen_.resize(state_.position());
    return result;
  }

 private:
  Context<B> ctx_;
  Model model_;
  State<B> state_;
  std::vector<TokenId> seen_;
};

std::unique_ptr<TextStream> open_stream(const Common& common, const std::filesystem::path& folder) {
  return std::make_unique<Stream>(common, folder);
}

BindReport inspect(const Common& common, const std::filesystem::path& folder, const WeightSource& source) {
  return match_keys<Model>(source, config_in(folder), common.load_options());
}

TensorMap forward(const Common& common, const ForwardRequest& request) {
  const bool embedded = request.has("inputs_embeds") && !request.has("input_ids");
  const Shape shape = embedded ? request.shape("inputs_embeds", 2) : request.shape("input_ids", 1);
  Context<B> ctx(common.context_options());
  const Model model = load_model(common, request.folder);
  const Index needed = std::max<Index>(1, shape[0] + std::max<Index>(0, request.greedy - 1));
  State<B> state = model.make_state(ctx, {.capacity = std::min(needed, common.capacity(model.config().max_positions))});
  state.check_room(needed);
  const Tensor<B> logits = [&] {
    const Tracer<B> tracer(ctx, request.trace);
    if (!embedded) return model(ctx, request.ids("input_ids", 1), state, Outputs::all);
    return model(ctx, ctx.upload(request.floats("inputs_embeds", 2), shape[1]), state, Outputs::all);
  }();
  TensorMap outputs{{"logits", StoredTensor({logits.rows(), logits.cols()}, ctx.download(logits))}};
  if (request.greedy == 0) return outputs;
  Generator generator(ctx, model, state);
  const Generation greedy =
      generate(generator, logits.slice_rows(logits.rows() - 1, 1), {.max_tokens = request.greedy});
  outputs.emplace("greedy_ids", ids_tensor({request.greedy}, greedy.tokens));
  return outputs;
}

Figures time_model(const Common& common, const BenchRequest& request) {
  const bool glm = request.preset == "glm-4-9b";
  const DecoderConfig config = request.preset.empty()
                                   ? config_in(request.folder)
                                   : config_from(ConfigFile::parse(glm ? kGlm4Preset : kQwen3Preset));
  RandomFormat format{.seed = static_cast<std::uint64_t>(common.seed.value_or(0))};
  if (glm) format = {format.seed, DType::f16, GptqConfig{}};
  const LoadOptions options = common.load_options();
  const WeightSource source = request.preset.empty() ? open_checkpoint(request.folder) : random_weights(format);
  Context<B> ctx(common.context_options());
  std::optional<Model> model;
  const double load_s = bench::seconds([&] { model = load<Model>(source, config, options); });

  TextBench<B, Model> timed(ctx, *model, request);
  std::vector<double> prefill;
  std::vector<double> decode;
  for (Index repeat = 0; repeat < request.repeats; ++repeat) {
    prefill.push_back(static_cast<double>(timed.prompt_tokens()) / timed.prefill_seconds());
    decode.push_back(static_cast<double>(timed.steps()) / timed.decode_seconds());
  }
  if (request.profiles != nullptr) {
    (Profiler<B>(ctx, request.profile("prefill")), timed.prefill_seconds());
    (Profiler<B>(ctx, request.profile("decode")), timed.decode_seconds());
  }
  const double tokens_per_s = bench::quantile(prefill, 0.5);
  const double steps_per_s = bench::quantile(decode, 0.5);
  const double step_bytes = bytes_per_step(config, match_keys<Model>(source, config, options), options.weights);
  Figures figures{{"prefill_tokens_per_s", tokens_per_s},
                  {"decode_tokens_per_s", steps_per_s * static_cast<double>(request.streams)},
                  {"load_s", load_s},
                  {"peak_bytes", peak_bytes()},
                  {"kv_cache_bytes", timed.cache_bytes()},
                  {"weight_bytes_per_step", std::round(step_bytes)}};
  const bench::Limits limits = bench::measure_limits(ctx);
  figures.insert(figures.end(), {{"bandwidth_gb_per_s", limits.bytes_per_s / 1e9},
                                 {"decode_share_of_bandwidth", steps_per_s * step_bytes / limits.bytes_per_s}});
  if (limits.flops_per_s == 0.0) return figures;
  figures.insert(figures.end(),
                 {{"fma_peak_gflop_per_s", limits.flops_per_s / 1e9},
                  {"prefill_share_of_fma_peak", tokens_per_s * flops_per_token(config) / limits.flops_per_s}});
  return figures;
}

constexpr std::array kNames{"llama", "qwen3", "chatglm"};

template <std::size_t Which>
bool add(std::vector<std::string> presets) noexcept {
  const auto recognises = [](const std::filesystem::path& /*folder*/, const ConfigFile& file) {
    return family_name(file) == kNames[Which];
  };
  return add_family(kBackend, {kNames[Which], std::move(presets), recognises, inspect, forward, time_model});
}

const bool kAdded =
    add<0>({}) && add<1>({"qwen3-1.7b"}) && add<2>({"glm-4-9b"}) && provide<OpenTextStream>(kBackend, open_stream);

}  // namespace
}  // namespace lamina::cli
