#pragma once

// tools::inspect, forward and bench for Mimi.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include <lamina/core/detail/finite.hpp>
#include <lamina/models/mimi.hpp>
#include <lamina/pipelines/detail/harness.hpp>

namespace lamina::detail {

/// An input of [codebooks, frames], frame by frame.
std::vector<TokenId> frames_in(const ForwardRequest& request, const std::string& name);

/// Codes that come frame by frame, as an output of [codebooks, frames].
StoredTensor codes_tensor(const std::vector<TokenId>& frames, Index codebooks);

std::vector<float> quiet_noise(Index samples);

/// Adds the figures that follow from the series "frame", for Mimi or for Moshi with it. `measure_limits` is called once
/// the peak has been read. `window_bytes` is what the series "full_window_frame" reads besides, if there is one.
void add_frame_figures(BenchRecord& record, const BindReport& keys, WeightFormat format, const MimiConfig& codec,
                       Index codebooks, FunctionRef<bench::Limits()> measure_limits, double window_bytes = 0.0);

template <Backend B>
TensorMap forward_mimi(const PipelineOptions& options, const ForwardRequest& request) {
  if (!request.has("waveform") && !request.has("codes")) {
    throw InputError(request.inputs_path, R"(: there is no tensor "waveform" and no tensor "codes")");
  }
  Context<B> ctx(options.context);
  const Mimi<B> mimi = load_mimi<B>(request.folder, options.load);
  const Tracer<B> tracer(ctx, request.trace);
  TensorMap outputs;
  if (request.has("waveform")) {
    const std::vector<float> samples = request.floats("waveform", 1);
    if (samples.empty()) throw InputError(request.inputs_path, ": waveform is empty");
    const Index codebooks = mimi.config().codebooks();
    const std::vector<TokenId> codes = ctx.download(mimi.encode(ctx, samples, codebooks));
    check_chosen(codes);
    outputs.emplace("encoded_codes", codes_tensor(codes, codebooks));
  }
  if (request.has("codes")) {
    const Tensor<B> samples = mimi.decode(ctx, frames_in(request, "codes"), request.shape("codes", 2)[0]);
    outputs.emplace("decoded_waveform", StoredTensor({samples.rows()}, ctx.download(samples)));
  }
  return outputs;
}

/// Times Mimi from host memory to host memory: a clip in long steps, which also fills the windows, then single frames.
template <Backend B>
void time_mimi(Harness<B>& harness, const BenchRequest& request, const Mimi<B>& mimi, Index codebooks) {
  Context<B>& ctx = harness.ctx();
  const double clip_frames = std::ceil(request.audio_seconds.value_or(10.0) / mimi.config().frame_seconds());
  std::vector<float> noise = quiet_noise(static_cast<Index>(clip_frames) * mimi.frame_size());
  std::vector<float> samples(noise.size());
  std::vector<TokenId> codes(static_cast<Index>(clip_frames) * codebooks);
  auto encoder = mimi.make_encoder_state(ctx);
  auto decoder = mimi.make_decoder_state(ctx);
  const auto encode = [&] { ctx.read(mimi.encode(ctx, noise, codebooks, encoder), codes); };
  const auto decode = [&] { ctx.read(mimi.decode(ctx, codes, codebooks, decoder), samples); };
  for (Index repeat = 0; repeat < request.repeats; ++repeat) {
    harness.time("clip_encode", encode);
    harness.time("clip_decode", decode);
  }
  noise.resize(mimi.frame_size());
  samples.resize(mimi.frame_size());
  codes.resize(codebooks);
  encode();
  decode();
  const auto time_frames = [&] {
    for (Index frame = 0; frame < request.new_tokens.value_or(100); ++frame) {
      const double encode_s = harness.time("encode", encode);
      harness.record("frame", encode_s + harness.time("decode", decode));
    }
  };
  time_frames();
  harness.profile(time_frames);
  for (const char* series : {"frame", "encode", "decode"}) harness.add_latency(series);
  harness.add("clip_encode_ms_per_frame", 1e3 * harness.median("clip_encode") / clip_frames);
  harness.add("clip_decode_ms_per_frame", 1e3 * harness.median("clip_decode") / clip_frames);
  harness.add("codebooks", static_cast<double>(codebooks));
}

template <Backend B>
tools::BenchReport bench_mimi(const PipelineOptions& options, const BenchRequest& request) {
  const auto config = request.config<MimiConfig>();
  const WeightSource source = request.weights(DType::f32);
  const Index codebooks = request.codebooks.value_or(std::min<Index>(8, config.codebooks()));
  Harness<B> harness(options, request);
  time_mimi(harness, request, harness.template load<Mimi<B>>(source, config, options.load), codebooks);
  add_frame_figures(harness, match_keys<Mimi<B>>(source, config, options.load), options.load.weights, config, codebooks,
                    [&] { return harness.limits(); });
  return harness.report();
}

template <Backend B>
ToolsJob mimi_tools() {
  return {{"mimi"}, bind_model<Mimi<B>>, forward_mimi<B>, bench_mimi<B>};
}

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/mimi/detail/tools.ipp>
#endif
