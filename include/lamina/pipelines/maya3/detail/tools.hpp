#pragma once

// tools::inspect, forward and bench for Maya3.
#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include <lamina/pipelines/detail/harness.hpp>
#include <lamina/pipelines/detail/text_tools.hpp>
#include <lamina/pipelines/maya3/detail/speaker.hpp>

namespace lamina::detail::tts {

/// The checked inputs of tools::forward.
struct Maya3Inputs {
  Maya3Inputs(const Maya3Config& config, const ForwardRequest& request, const PipelineOptions& options);

  std::vector<TokenId> prompt;
  std::vector<TokenId> codes;  ///< The frames to force.
  maya3::Conditioning conditioning;
  Index positions = 0;  ///< Of the longer of the forced and the greedy run.
};

/// The `count` frames that follow a prompt if each code is the likeliest, with no penalty and no stop rule.
std::vector<TokenId> greedy_frames(FrameSteps& stream, std::span<const TokenId> prompt, Index count);

template <Backend B>
TensorMap forced_logits(Context<B>& ctx, maya3::FrameStream<B, AutoLinear<B>>& stream, const Maya3Inputs& inputs,
                        Index codebook_size) {
  const Index levels = stream.codebooks();
  const Index frames = std::ssize(inputs.codes) / levels;
  std::vector<float> first;
  std::vector<float> depth;
  const auto append = [](std::vector<float>& to, std::span<const float> values) {
    to.insert(to.end(), values.begin(), values.end());
  };
  stream.start(inputs.prompt);
  append(first, stream.logits());
  for (Index frame = 0; frame < frames; ++frame) {
    append(depth, ctx.download(stream.force(std::span(inputs.codes).subspan(frame * levels, levels))));
    stream.advance();
    append(first, stream.logits());
  }
  return {{"cb0_logits", StoredTensor({frames + 1, codebook_size + 1}, first)},
          {"depth_logits", StoredTensor({frames, levels - 1, codebook_size}, depth)}};
}

template <Backend B>
TensorMap forward_maya3(const PipelineOptions& options, const ForwardRequest& request) {
  const Maya3Config config = Maya3Config::read(request.folder);
  const Maya3Inputs inputs(config, request, options);
  Context<B> ctx(options.context);
  const auto model = load<StockMaya3<B>>(open_checkpoint(request.folder), config, options.load);
  std::optional<Tracer<B>> tracer(std::in_place, ctx, request.trace);
  StreamSteps steps(ctx, model, inputs.conditioning, {.capacity = std::max<Index>(1, inputs.positions)});
  TensorMap outputs = forced_logits<B>(ctx, steps.stream(), inputs, config.codebook_size);
  tracer.reset();
  if (!request.has("codes")) outputs.erase("depth_logits");
  if (request.greedy == 0) return outputs;
  outputs.emplace("greedy_codes",
                  ids_tensor({request.greedy, config.codebooks}, greedy_frames(steps, inputs.prompt, request.greedy)));
  return outputs;
}

/// What tools::bench times: a prompt and a fixed number of frames after it, sampled as speech is but with no stop rule.
struct FrameWork {
  explicit FrameWork(const BenchRequest& request);

  /// The calls that need a backend.
  struct Device {
    FrameSteps& stream;
    FunctionRef<void()> reset_codec;
    FunctionRef<void(std::span<const TokenId> codes)> decode;
    FunctionRef<void(const char* phase, FunctionRef<void()> work)> time;
    FunctionRef<bench::Limits()> measure_limits;
  };

  /// Times the work, and adds all its figures.
  void run(BenchRecord& record, const Device& device, const BindReport& keys, WeightFormat format) const;

  Maya3Config config;
  MimiConfig codec;  ///< A folder's codec is another checkpoint, so the published Mimi always stands in for it.
  std::vector<TokenId> prompt;
  Index frames;
  Index repeats;
  maya3::FrameOptions stream;
};

template <Backend B>
tools::BenchReport bench_maya3(const PipelineOptions& options, const BenchRequest& request) {
  const FrameWork work(request);
  const WeightSource source = request.weights(DType::bf16);
  Harness<B> harness(options, request);
  Context<B>& ctx = harness.ctx();
  const auto model = harness.template load<StockMaya3<B>>(source, work.config, options.load);
  const auto codec = load<Mimi<B>>(random_weights({request.seed, DType::f32}), work.codec, codec_options(options.load));
  StreamSteps steps(ctx, model, {.audio_token = 0}, work.stream);
  auto state = codec.make_decoder_state(ctx, {.step_frames = 1});
  std::vector<float> samples(codec.frame_size());
  const auto reset = [&] { state.reset(); };
  const auto decode = [&](std::span<const TokenId> codes) {
    ctx.read(codec.decode(ctx, codes, std::ssize(codes), state), samples);
  };
  const auto time = [&](const char* phase, FunctionRef<void()> part) { harness.time(phase, part); };
  const auto limits = [&] { return harness.limits(); };
  work.run(harness, {steps, reset, decode, time, limits}, match_keys<StockMaya3<B>>(source, work.config, options.load),
           options.load.weights);
  return harness.report();
}

/// ToolsJob::add_files: the backbone's config and tokenizer, and the voices.
void add_release_files(const LoadOptions& options, const std::filesystem::path& folder,
                       const std::filesystem::path& draft);

template <Backend B>
ToolsJob maya3_tools() {
  return {{"maya3"}, bind_model<StockMaya3<B>>, forward_maya3<B>, bench_maya3<B>, add_release_files};
}

}  // namespace lamina::detail::tts

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/maya3/detail/tools.ipp>
#endif
