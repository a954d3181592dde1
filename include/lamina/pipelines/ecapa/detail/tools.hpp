#pragma once

// tools::inspect, forward and bench for ECAPA-TDNN.
#include <cmath>
#include <filesystem>
#include <vector>

#include <lamina/models/ecapa.hpp>
#include <lamina/pipelines/detail/harness.hpp>
#include <lamina/pipelines/family.hpp>

namespace lamina::detail::ecapa {

template <Backend B>
TensorMap forward(const PipelineOptions& options, const ForwardRequest& request) {
  const std::vector<float> samples = request.floats("waveform", 1);
  Context<B> ctx(options.context);
  const auto model = load<Ecapa<B>>(request.folder, options.load);
  const Tracer<B> tracer(ctx, request.trace);
  TensorMap outputs;
  outputs.emplace("speaker", StoredTensor({model.config().width}, ctx.download(model(ctx, samples))));
  return outputs;
}

template <Backend B>
tools::BenchReport bench(const PipelineOptions& options, const BenchRequest& request) {
  const WeightSource source = request.weights(DType::f32);
  Harness<B> harness(options, request);
  const auto model = harness.template load<Ecapa<B>>(
      source, request.preset.empty() ? EcapaConfig::from(source) : EcapaConfig(), options.load);
  const double seconds = request.audio_seconds.value_or(10.0);
  const std::vector<float> samples = lamina::bench::random_values(std::llround(seconds * EcapaConfig::kSampleRate));
  harness.repeat([&] { harness.time("encoder", [&] { model(harness.ctx(), samples); }); });
  harness.add("audio_s", seconds);
  harness.add("encoder_s", harness.median("encoder"));
  harness.add_load_and_peak();
  return harness.report();
}

template <Backend B>
Family family_with_tools() {
  const auto recognises = [](const std::filesystem::path& folder, const ConfigFile& config) {
    // A download is judged by its config.json, before the weights come.
    return config.get<std::string>("speechbrain_interface", "") == "SpeakerRecognition" ||
           (!config.has("model_type") && is_present(folder / "embedding_model.ckpt"));
  };
  return Family("ecapa", recognises).add(ToolsJob{{"ecapa"}, bind_model<Ecapa<B>>, forward<B>, bench<B>});
}

}  // namespace lamina::detail::ecapa
