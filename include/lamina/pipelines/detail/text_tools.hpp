#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/replayed_step.hpp>
#include <lamina/generate/generate.hpp>
#include <lamina/pipelines/detail/harness.hpp>
#include <lamina/pipelines/detail/text_work.hpp>

// tools::forward and tools::bench for a CausalLm.
namespace lamina::detail {

/// The published size of a text family.
struct TextPreset {
  std::string name;
  std::string_view config;
  DType dtype = DType::bf16;
  std::optional<GptqConfig> gptq;
};

std::optional<TextPreset> text_preset_of(const std::string& family);

/// ToolsJob::add_files: an adapter's own tokenizer, templates and generation config take the place of its base's.
void add_adapter_files(const LoadOptions& options, const std::filesystem::path& folder,
                       const std::filesystem::path& draft);

/// The same ids at each call.
std::vector<TokenId> random_ids(Index count, Index vocab_size);

/// The figures of the series "prefill_rate" and "step_rate". `measure_limits` is called once the peak has been read.
void add_text_figures(BenchRecord& record, const TextWork& work, const BindReport& keys, WeightFormat format,
                      Index streams, Index cache_bytes, FunctionRef<bench::Limits()> measure_limits);

template <Backend B, class Model>
TensorMap forward_text(const PipelineOptions& options, const ForwardRequest& request, const auto& config) {
  const bool embedded = request.has("inputs_embeds") && !request.has("input_ids");
  const Shape shape = embedded ? request.shape("inputs_embeds", 2) : request.shape("input_ids", 1);
  Context<B> ctx(options.context);
  const auto model = load<Model>(open_checkpoint(request.folder), config, options.load);
  tell_of_excess_capacity(options, config.max_positions);
  const Index needed = std::max<Index>(1, shape[0] + std::max<Index>(0, request.greedy - 1));
  State<B> state =
      model.make_state(ctx, {.capacity = std::min(needed, options.capacity.value_or(config.max_positions))});
  state.check_room(needed);
  const Tensor<B> logits = [&] {
    const Tracer<B> tracer(ctx, request.trace);
    if (!embedded) return model(ctx, request.ids("input_ids", 1), state, Outputs::all);
    return model(ctx, ctx.upload(request.floats("inputs_embeds", 2), shape[1]), state, Outputs::all);
  }();
  TensorMap outputs{{"logits", floats_tensor(ctx, View<B>(logits))}};
  if (request.greedy == 0) return outputs;
  Generator generator(ctx, model, state);
  const auto last = logits.slice_rows(logits.rows() - 1, 1);
  const Generation greedy = generate(generator, last, {.max_tokens = request.greedy});
  outputs.emplace("greedy_ids", ids_tensor({request.greedy}, greedy.tokens));
  return outputs;
}

/// Forks the first state into the others, and times greedy steps that all of them share.
template <Backend B, class Model>
double time_shared_steps(Harness<B>& harness, const Model& model, std::span<State<B>> states, Index steps) {
  Context<B>& ctx = harness.ctx();
  std::vector<Segment<State<B>>> segments;
  for (State<B>& state : states) {
    if (!segments.empty()) state = states[0];
    segments.push_back({&state, 1});
  }
  std::vector<TokenId> ids = random_ids(std::ssize(states), model.vocab_size());
  const Tensor<B, TokenId> tokens = ctx.upload(ids, 1);
  ReplayedStep<B> replayed;
  return harness.time("decode", [&] {
    for (Index step = 0; step < steps; ++step) {
      replayed(ctx, segments, [&](const Batch<B>& batch) {
        ctx(op::ArgMax{}, tokens, model(ctx, View<B, TokenId>(tokens), batch, Outputs::last));
      });
      ctx.read(tokens, ids);
    }
  });
}

/// Times a prompt, and then decode steps after it.
template <Backend B, class Model>
tools::BenchReport bench_text(const PipelineOptions& options, const BenchRequest& request, const auto& config,
                              const WeightSource& source) {
  tell_of_excess_capacity(options, config.max_positions);
  Harness<B> harness(options, request);
  Context<B>& ctx = harness.ctx();
  const auto model = harness.template load<Model>(source, config, options.load);
  const std::vector<TokenId> prompt = random_ids(request.prompt_tokens.value_or(256), model.vocab_size());
  const Index steps = request.new_tokens.value_or(32);
  std::vector<State<B>> states;
  while (std::ssize(states) < request.streams) {
    states.push_back(model.make_state(ctx, {.capacity = std::ssize(prompt) + steps, .preallocate = true}));
  }
  model(ctx, std::span(prompt).first(1), states[0]);  // Brings mapped weights into memory.
  harness.repeat([&] {
    states[0].reset();
    Generator generator(ctx, model, states[0]);
    const double prefill_s = harness.time("prefill", [&] { generator.start(prompt); });
    const auto decode_alone = [&] {
      for (Index step = 0; step < steps; ++step) generator.next();
    };
    const double decode_s = request.streams == 1 ? harness.time("decode", decode_alone)
                                                 : time_shared_steps(harness, model, std::span(states), steps);
    harness.record("prefill_rate", static_cast<double>(prompt.size()) / prefill_s);
    harness.record("step_rate", static_cast<double>(steps) / decode_s);
  });
  add_text_figures(harness, TextWork(config), match_keys<Model>(source, config, options.load), options.load.weights,
                   request.streams, states[0].bytes() * request.streams, [&] { return harness.limits(); });
  return harness.report();
}

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/detail/text_tools.ipp>
#endif
