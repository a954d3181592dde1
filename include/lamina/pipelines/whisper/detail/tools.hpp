#pragma once

// tools::inspect, forward and bench for Whisper.
#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include <lamina/generate/generate.hpp>
#include <lamina/pipelines/detail/harness.hpp>
#include <lamina/pipelines/whisper/detail/listener.hpp>

namespace lamina::detail::whisper {

template <Backend B>
TensorMap forward(const PipelineOptions& options, const ForwardRequest& request) {
  const std::vector<float> samples = request.floats("waveform", 1);
  Context<B> ctx(options.context);
  const auto model = load<StockWhisper<B>>(request.folder, options.load);
  State<B> state = model.make_state(ctx);
  TensorMap outputs;
  Tensor<B> logits;
  {
    const Tracer<B> tracer(ctx, request.trace);
    const Tensor<B> audio = model.encode(ctx, samples);
    outputs.emplace("audio_hidden", floats_tensor<B>(ctx, audio));
    if (!request.has("input_ids") && request.greedy == 0) return outputs;
    const std::vector<TokenId> ids = request.ids("input_ids", 1);
    state.check_room(std::ssize(ids) + request.greedy - 1);
    model.remember(ctx, audio, state);
    logits = model(ctx, ids, state, Outputs::all);
  }
  outputs.emplace("logits", floats_tensor<B>(ctx, logits));
  if (request.greedy == 0) return outputs;
  Generator generator(ctx, model, state);
  const Generation greedy =
      generate(generator, logits.slice_rows(logits.rows() - 1, 1), {.max_tokens = request.greedy});
  outputs.emplace("greedy_ids", ids_tensor({request.greedy}, greedy.tokens));
  return outputs;
}

/// Times a window of noise, from its samples to the decoder's memory of it, and then greedy steps.
template <Backend B>
tools::BenchReport bench(const PipelineOptions& options, const BenchRequest& request) {
  if (request.audio_seconds) throw InputError("Whisper takes the same time for a clip of any length up to its window");
  const auto config = read_config<WhisperConfig>(request.folder);
  Harness<B> harness(options, request);
  Context<B>& ctx = harness.ctx();
  const auto model = harness.template load<StockWhisper<B>>(open_checkpoint(request.folder), config, options.load);
  const std::vector<float> samples = lamina::bench::random_values(config.window());
  const Index steps = request.new_tokens.value_or(std::min<Index>(32, config.max_positions - 1));
  State<B> state = model.make_state(ctx);
  state.check_room(steps + 1);
  harness.repeat([&] {
    harness.time("encoder", [&] { model.remember(ctx, model.encode(ctx, samples), state); });
    Generator generator(ctx, model, state);
    generator.start(std::array{TokenId{0}});
    harness.time("decode", [&] {
      for (Index step = 0; step < steps; ++step) generator.next();
    });
  });
  harness.add("encoder_s", harness.median("encoder"));
  harness.add("decode_tokens_per_s", static_cast<double>(steps) / harness.median("decode"));
  harness.add_load_and_peak();
  return harness.report();
}

template <Backend B>
ToolsJob tools_job() {
  return {{}, bind_model<StockWhisper<B>>, forward<B>, bench<B>};
}

}  // namespace lamina::detail::whisper
