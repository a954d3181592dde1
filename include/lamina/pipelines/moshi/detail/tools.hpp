#pragma once

// tools::inspect, forward and bench for Moshi.
#include <span>
#include <vector>

#include <lamina/bench/detail/cache_cost.hpp>
#include <lamina/core/steps.hpp>
#include <lamina/pipelines/mimi/detail/tools.hpp>
#include <lamina/pipelines/moshi/detail/talker.hpp>

namespace lamina::detail {

/// The checked inputs of tools::forward.
struct MoshiInputs {
  MoshiInputs(const MoshiConfig& config, const ForwardRequest& request);

  std::vector<TokenId> user;  ///< [T, K]
  /// What steps 0 to T are fed when each prediction is replaced by a given one, [T + 1, 1 + 2K]; empty if none is
  /// given.
  std::vector<TokenId> forced;
};

template <Backend B>
void add_forced_logits(Context<B>& ctx, const StockMoshi<B>& moshi, const std::vector<TokenId>& fed,
                       TensorMap& outputs) {
  const MoshiConfig& config = moshi.config();
  const Tensor<B, TokenId> tokens = ctx.upload(fed, 1 + 2 * config.codebooks);
  const Index steps = tokens.rows() - 1;
  State<B> temporal = moshi.temporal().make_state(ctx, {.capacity = steps});
  const auto advance = [&](Context<B>& /*ctx*/, View<B, TokenId> rows, const Batch<B>& batch, Outputs /*all*/) {
    return moshi.temporal()(ctx, rows, batch);
  };
  const Tensor<B> hidden = run_in_steps(ctx, advance, tokens.slice_rows(0, steps), temporal, Outputs::all);
  outputs.emplace("text_logits", floats_tensor<B>(ctx, moshi.temporal().text_logits(ctx, hidden)));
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

template <Backend B>
void add_greedy_frames(Context<B>& ctx, const StockMoshi<B>& moshi, std::span<const TokenId> user, TensorMap& outputs) {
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

/// A trace is of the forced run if there is one, and else of the greedy one.
template <Backend B>
TensorMap forward_moshi(const PipelineOptions& options, const ForwardRequest& request) {
  const auto config = read_config<MoshiConfig>(request.folder);
  const MoshiInputs inputs(config, request);
  Context<B> ctx(options.context);
  const auto moshi = load<StockMoshi<B>>(open_checkpoint(request.folder), config, options.load);
  TensorMap outputs;
  if (!inputs.forced.empty()) {
    const Tracer<B> tracer(ctx, request.trace);
    add_forced_logits<B>(ctx, moshi, inputs.forced, outputs);
  }
  const Tracer<B> tracer(ctx, inputs.forced.empty() ? request.trace : nullptr);
  add_greedy_frames<B>(ctx, moshi, inputs.user, outputs);
  return outputs;
}

/// Stores noise as the keys and values of a window of steps, which is much quicker than running them.
template <Backend B>
void fill_window(Context<B>& ctx, const MoshiConfig& config, State<B>& state) {
  const AttentionOptions& attention = config.temporal[0].attention;
  const Index width = attention.cache_shape().heads * attention.cache_shape().head_dim;
  const Tensor<B> noise = ctx.upload(bench::random_values(width), width);
  for (Index step = 0; step < attention.window; ++step) {
    Batch<B> batch(ctx, state, 1);
    for (Index layer = 0; layer < std::ssize(config.temporal); ++layer) {
      ctx(op::CacheWrite{}, batch.layer(layer), noise, noise);
    }
    batch.advance();
  }
}

/// Times whole frames, the codec included: at the start of a dialogue, and once its window is full.
template <Backend B>
void time_dialogue(Harness<B>& harness, const BenchRequest& request, const StockMoshi<B>& moshi) {
  MoshiDialogue dialogue(harness.ctx(), moshi);
  const std::vector<float> noise = quiet_noise(dialogue.frame_size());
  const auto time_frames = [&](const char* series) {
    for (Index frame = 0; frame < request.new_tokens.value_or(25); ++frame) {
      harness.time(series, [&] { dialogue.step(noise); });
    }
  };
  dialogue.step(noise);
  time_frames("frame");
  harness.profile([&] { time_frames("frame"); });
  fill_window(harness.ctx(), moshi.config(), dialogue.state().temporal);
  time_frames("full_window_frame");
  harness.add_latency("frame");
  harness.add_latency("full_window_frame");
  harness.add("kv_cache_bytes", static_cast<double>(dialogue.state().temporal.bytes()));
}

template <Backend B>
tools::BenchReport bench_moshi(const PipelineOptions& options, const BenchRequest& request) {
  const auto config = request.config<MoshiConfig>();
  const WeightSource source = request.weights(DType::bf16);
  Harness<B> harness(options, request);
  time_dialogue<B>(harness, request, harness.template load<StockMoshi<B>>(source, config, options.load));
  const double window_bytes = cache_cost(config.temporal, config.temporal[0].attention.window, options.context).bytes;
  add_frame_figures(
      harness, match_keys<StockMoshi<B>>(source, config, options.load), options.load.weights, config.codec,
      config.codebooks, [&] { return harness.limits(); }, window_bytes);
  return harness.report();
}

template <Backend B>
ToolsJob moshi_tools() {
  return {{"moshi"}, bind_model<StockMoshi<B>>, forward_moshi<B>, bench_moshi<B>};
}

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/moshi/detail/tools.ipp>
#endif
