#pragma once

// tools::inspect, forward and bench for a speech encoder: alone, under a CTC head, or beside a head that is left out.
#include <algorithm>
#include <cmath>
#include <concepts>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/pipelines/detail/harness.hpp>
#include <lamina/pipelines/wav2vec2/detail/listener.hpp>

namespace lamina::detail {

/// Loads an encoder from under its `model_type`, if that is where its keys are.
inline LoadOptions encoder_options(LoadOptions options, const WeightSource& source, std::string_view model_type) {
  if (source.tensors.contains(concat(model_type, ".encoder.layer_norm.weight"))) options.prefix = model_type;
  return options;
}

/// The noise that an encoder is timed on.
struct BenchClip {
  BenchClip(const BenchRequest& request, Index sample_rate)
      : seconds(request.audio_seconds.value_or(10.0)),
        samples(bench::random_values(std::llround(seconds * static_cast<double>(sample_rate)))) {}

  double seconds;
  std::vector<float> samples;
};

/// Adds an encoder's figures, and returns its rows. `shortest` samples bring mapped weights into memory first.
template <Backend B>
Tensor<B> time_encoder(Harness<B>& harness, const BenchClip& clip, Index shortest,
                       FunctionRef<Tensor<B>(std::span<const float>)> encode) {
  encode(std::span(clip.samples).first(std::min<Index>(shortest, std::ssize(clip.samples))));
  harness.ctx().trim();
  Tensor<B> rows;
  const std::optional<double> growth = harness.peak_growth([&] { rows = encode(clip.samples); });
  harness.repeat([&] { harness.time("encoder", [&] { encode(clip.samples); }); });
  harness.add("audio_s", clip.seconds);
  harness.add("encoder_s", harness.median("encoder"));
  harness.add("encoder_times_real_time", clip.seconds / harness.median("encoder"));
  if (growth && std::same_as<typename B::Memory, HostMemory>) harness.add("encoder_working_bytes", *growth);
  return rows;
}

template <Backend B, class Encoder>
void bind_encoder(const LoadOptions& options, const std::filesystem::path& folder, const WeightSource& source,
                  UseModel use) {
  if (has_ctc_head(folder, source)) return bind_model<Ctc<B, Encoder>>(options, folder, source, use);
  bind_model<Encoder>(encoder_options(options, source, Encoder::Config::kModelType), folder, source, use);
}

template <Backend B, class Encoder>
TensorMap forward_encoder(const PipelineOptions& options, const ForwardRequest& request) {
  const std::vector<float> samples = request.floats("waveform", 1);
  const WeightSource source = open_checkpoint(request.folder);
  Context<B> ctx(options.context);
  const Tracer<B> tracer(ctx, request.trace);
  if (has_ctc_head(request.folder, source)) {
    const auto model = load<Ctc<B, Encoder>>(request.folder, options.load);
    return {{"logits", floats_tensor<B>(ctx, model(ctx, samples))}};
  }
  const auto model = load<Encoder>(request.folder, encoder_options(options.load, source, Encoder::Config::kModelType));
  return {{"hidden", floats_tensor<B>(ctx, model(ctx, samples))}};
}

/// Random weights are F32, as the published ones are.
template <Backend B, class Encoder>
tools::BenchReport bench_encoder(const PipelineOptions& options, const BenchRequest& request,
                                 const ConfigFile& published) {
  using Config = typename Encoder::Config;
  const bool preset = !request.preset.empty();
  const Config config = preset ? Config::from(published) : read_config<Config>(request.folder);
  const WeightSource source = request.weights(DType::f32);
  const BenchClip clip(request,
                       (preset ? WaveformPreprocessor() : WaveformPreprocessor::read(request.folder)).sample_rate);
  Harness<B> harness(options, request);
  const auto model =
      harness.template load<Encoder>(source, config, encoder_options(options.load, source, Config::kModelType));
  time_encoder<B>(harness, clip, config.features.samples_for(1),
                  [&](std::span<const float> samples) { return model(harness.ctx(), samples); });
  harness.add_load_and_peak();
  return harness.report();
}

/// `published` is the config of the preset.
template <Backend B, class Encoder>
ToolsJob encoder_tools(const char* preset, const ConfigFile& published) {
  const auto bench = [published](const PipelineOptions& options, const BenchRequest& request) {
    return bench_encoder<B, Encoder>(options, request, published);
  };
  return {{preset}, bind_encoder<B, Encoder>, forward_encoder<B, Encoder>, bench};
}

}  // namespace lamina::detail
