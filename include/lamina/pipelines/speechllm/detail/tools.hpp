#pragma once

// tools::inspect, forward and bench for SpeechLLM.
#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include <lamina/pipelines/speechllm/detail/listener.hpp>
#include <lamina/pipelines/wav2vec2/detail/tools.hpp>

namespace lamina::detail {

/// Nothing if the request wants only the clip's rows.
inline std::optional<SpeechPrompt> speech_prompt_in(const ForwardRequest& request) {
  if (!request.has("pre_ids") && !request.has("post_ids") && !request.has("output_ids") && request.greedy == 0) {
    return std::nullopt;
  }
  SpeechPrompt prompt{request.ids("pre_ids", 1), request.ids("post_ids", 1)};
  for (const TokenId id : request.ids("output_ids", 1)) prompt.after.push_back(id);
  return prompt;
}

template <Backend B>
TensorMap forward_speechllm(const PipelineOptions& options, const ForwardRequest& request) {
  const std::vector<float> samples = request.floats("waveform", 1);
  const std::optional<SpeechPrompt> prompt = speech_prompt_in(request);
  const auto config = read_config<StockSpeechLlmConfig>(request.folder);
  const Index beside_clip = prompt ? prompt->size() + std::max<Index>(0, request.greedy - 1) : 0;
  config.check_clip(std::ssize(samples),
                    prompt ? options.capacity_for(config.decoder.max_positions) - beside_clip : StateOptions::kEndless);
  const auto model = load<StockSpeechLlm<B>>(open_checkpoint(request.folder), config, options.load);
  Context<B> ctx(options.context);
  std::optional<Tracer<B>> tracer(std::in_place, ctx, request.trace);
  const Tensor<B> hidden = model.encoder()(ctx, samples);
  const Tensor<B> clip = model.connector()(ctx, hidden);
  TensorMap outputs{{"audio_hidden", floats_tensor<B>(ctx, hidden)}, {"audio_embeds", floats_tensor<B>(ctx, clip)}};
  if (!prompt) return outputs;
  State<B> state = model.make_state(ctx, {.capacity = clip.rows() + beside_clip});
  const Tensor<B> logits = model.decoder()(ctx, View<B>(model.embed(ctx, *prompt, clip)), state, Outputs::all);
  outputs.emplace("logits", floats_tensor<B>(ctx, logits));
  tracer.reset();
  if (request.greedy == 0) return outputs;
  Generator generator(ctx, model.decoder(), state);
  const auto last = logits.slice_rows(logits.rows() - 1, 1);
  outputs.emplace("greedy_ids",
                  ids_tensor({request.greedy}, generate(generator, last, {.max_tokens = request.greedy}).tokens));
  return outputs;
}

/// Times a prompt around the clip's rows, by default as long as the published one, and then decode steps.
template <Backend B>
void time_speech_decoder(Harness<B>& harness, const BenchRequest& request, const StockSpeechLlm<B>& model,
                         View<B> clip) {
  Context<B>& ctx = harness.ctx();
  const Index steps = request.new_tokens.value_or(32);
  const Tensor<B> rows = model.embed(ctx, {std::vector<TokenId>(request.prompt_tokens.value_or(38))}, clip);
  State<B> state = model.make_state(ctx, {.capacity = rows.rows() + steps});
  Generator generator(ctx, model.decoder(), state);
  model.decoder()(ctx, View<B>(rows.slice_rows(0, 1)), state);  // Brings mapped weights into memory.
  harness.repeat([&] {
    state.reset();
    harness.time("prefill", [&] { generator.start(model.decoder()(ctx, View<B>(rows), state).view()); });
    harness.time("decode", [&] {
      for (Index step = 0; step < steps; ++step) generator.next();
    });
  });
  harness.add("prefill_rows", static_cast<double>(rows.rows()));
  harness.add("prefill_s", harness.median("prefill"));
  harness.add("prefill_tokens_per_s", static_cast<double>(rows.rows()) / harness.median("prefill"));
  harness.add("decode_s", harness.median("decode"));
  harness.add("decode_tokens_per_s", static_cast<double>(steps) / harness.median("decode"));
}

template <Backend B>
tools::BenchReport bench_speechllm(const PipelineOptions& options, const BenchRequest& request) {
  const auto config = request.config<StockSpeechLlmConfig>();
  WeightSource source = request.weights(DType::f32);
  if (source.invention) source.lora = config.lora;
  const BenchClip clip(request, config.preprocessor.sample_rate);
  config.check_clip(std::ssize(clip.samples), StateOptions::kEndless);
  Harness<B> harness(options, request);
  const auto model = harness.template load<StockSpeechLlm<B>>(source, config, options.load);
  const auto encode = [&](std::span<const float> samples) {
    return model.connector()(harness.ctx(), model.encoder()(harness.ctx(), samples));
  };
  time_speech_decoder<B>(harness, request, model, time_encoder<B>(harness, clip, config.samples_for(1), encode));
  harness.add_load_and_peak();
  return harness.report();
}

template <Backend B>
ToolsJob speechllm_tools() {
  return {{"speechllm"}, bind_model<StockSpeechLlm<B>>, forward_speechllm<B>, bench_speechllm<B>};
}

}  // namespace lamina::detail
