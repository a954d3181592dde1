#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <lamina/generate/engine.hpp>
#include <lamina/generate/model_drafter.hpp>
#include <lamina/generate/saved_state.hpp>
#include <lamina/models/deepseek_v3.hpp>

#include "support/tiny_llama.hpp"

// What states, speculation and the engine must do on every backend.
namespace lamina::test {

/// A window of 40 in the second layer, and heads of 20, which a cache pads.
inline LlamaConfig windowed_config() {
  auto config = LlamaConfig::from(tiny_config(R"("head_dim": 20)"));
  config.blocks[1].attention.window = 40;
  return config;
}

/// Config fields. A capacity over 64 takes the long factors.
inline constexpr const char* kStretchedRope =
    R"("original_max_position_embeddings": 64, "max_position_embeddings": 4096,
    "rope_scaling": {"rope_type": "longrope", "short_factor": [1, 1, 1, 1, 1, 1, 1, 1], "long_factor": [9, 9, 9, 9, 9, 9, 9, 9]})";

template <Backend B>
std::vector<float> logits_after(Context<B>& ctx, const auto& model, State<B>& state, std::span<const TokenId> ids) {
  return ctx.download(model(ctx, ids, state));
}

/// A state that grows, its fork and its saved file all go on as one that had its memory from the start.
template <Backend B>
void check_moving_states(const auto& model, const ContextOptions& options, Index length) {
  Context<B> ctx(options);
  const Ids ids = random_ids(length + 3);
  const StateOptions limits{.capacity = 50000, .step_rows = 24};
  auto whole = model.make_state(ctx, {.capacity = 50000, .step_rows = 24, .preallocate = true});
  auto grown = model.make_state(ctx, limits);
  CHECK(grown.bytes() == 0);
  int moves = 0;
  for (Index at = 0; at < length; at += 20) {
    const auto part = std::span(ids).subspan(at, std::min<Index>(20, length - at));
    const Index before = grown.bytes();
    CHECK(logits_after(ctx, model, grown, part) == logits_after(ctx, model, whole, part));
    moves += grown.bytes() != before ? 1 : 0;
  }
  CHECK(moves >= 2);
  CHECK(grown.bytes() < whole.bytes() / 20);
  auto fork = grown;
  CHECK(fork.bytes() <= grown.bytes());
  const TempFolder folder;
  save_state(ctx, model, grown, folder / "state", ids);
  auto restored = model.make_state(ctx, limits);
  CHECK(restore_state(ctx, model, restored, folder / "state") == ids);
  CHECK(restored.position() == length);
  const auto rest = std::span(ids).last(3);
  const std::vector<float> expected = logits_after(ctx, model, whole, rest);
  CHECK(logits_after(ctx, model, fork, rest) == expected);
  // The scale of a cache of bytes is worked out anew, and may differ in its last bit.
  CHECK(max_difference(logits_after(ctx, model, restored, rest), expected) <=
        (options.cache == CacheFormat::int8 ? 1e-5 : 0));
}

template <Backend B>
void check_moving_states(Index length) {
  const auto model = load<Llama<B>>(random_weights(), windowed_config());
  check_moving_states<B>(model, {Precision::exact, 1}, length);
  check_moving_states<B>(model, {Precision::fast, 1}, length);
  if constexpr (detail::KeepsInt8Caches<B>)
    check_moving_states<B>(model, {Precision::exact, 1, CacheFormat::int8}, length);
}

/// Guesses the right answer, but for every `wrong_every`-th token.
inline Drafter flawed_oracle(const Ids& prompt, const Ids& answer, Index wrong_every) {
  return [first = std::ssize(prompt), answer, wrong_every](std::span<const TokenId> text, Index most) {
    Ids draft;
    for (Index at = std::ssize(text) - first; at < std::ssize(answer) && std::ssize(draft) < most; ++at)
      draft.push_back(at % wrong_every == 0 ? (answer[at] + 1) % 50 : answer[at]);
    return draft;
  };
}

template <Backend B>
void check_speculation(Index tokens) {
  const auto model = load<Llama<B>>(random_weights(), windowed_config());
  Context<B> ctx({Precision::exact, 1});
  const Ids prompt = random_ids(30);
  const auto run = [&](GenerateOptions options, Drafter drafter) {
    auto state = model.make_state(ctx, {.step_rows = 8});
    options.drafter = std::move(drafter);
    Generation result = generate(ctx, model, state, prompt, options);
    CHECK(state.position() == std::ssize(prompt) + tokens - 1);
    return result;
  };
  const GenerateOptions ruled{.sampling = {.temperature = 0.9F, .top_k = 20, .repetition_penalty = 1.2F, .seed = 3},
                              .max_tokens = tokens,
                              .bans = {.no_repeat_ngram_size = 2},
                              .frequency_penalty = 0.3F};
  for (const GenerateOptions& options : {GenerateOptions{.max_tokens = tokens}, ruled}) {
    const Ids plain = run(options, {}).tokens;
    const Generation drafted = run(options, flawed_oracle(prompt, plain, 7));
    CHECK(drafted.tokens == plain);
    CHECK(drafted.accepted_tokens > tokens / 2);
    CHECK(drafted.accepted_tokens < drafted.drafted_tokens);
    const Generation by_itself = run(options, ModelDrafter(ctx, model));
    CHECK(by_itself.tokens == plain);
    if (options.sampling.temperature == 0.0F) CHECK(by_itself.accepted_tokens == by_itself.drafted_tokens);
    CHECK(by_itself.drafted_tokens > 0);
  }
}

/// Requests of all kinds at once, of which some share the start of their prompts.
template <Backend B>
void check_engine(const EngineOptions& limits, Index requests, Index tokens) {
  const auto model = load<Llama<B, AutoLinear<B>>>(golden("llama-peft"));
  const auto adapter = load_adapter(model, golden("llama-peft") / "adapter");
  Context<B> ctx({Precision::exact, 1});
  struct Asked {
    Ids prompt;
    GenerateOptions options;
    std::shared_ptr<const Adapter<B>> adapter;
    float scale;
    Generation alone;
  };
  std::vector<Asked> asked;
  for (Dice dice(1); std::ssize(asked) < requests;) {
    const Index number = std::ssize(asked);
    Ids prompt = random_ids(dice.between(1, 45), number % 2);
    std::ranges::copy(random_ids(dice.between(0, 5), 9 + number), std::back_inserter(prompt));
    GenerateOptions options{.sampling = {.temperature = dice.one_of({0.0F, 1.0F}),
                                         .repetition_penalty = dice.one_of({1.0F, 1.3F}),
                                         .seed = static_cast<std::uint64_t>(number)},
                            .max_tokens = dice.between(tokens / 2, tokens),
                            .bans = {.no_repeat_ngram_size = dice.one_of<Index>({0, 2})},
                            .presence_penalty = dice.one_of({0.0F, 0.5F})};
    Asked& next =
        asked.emplace_back(Asked{prompt, options, number % 3 == 0 ? nullptr : adapter, number % 3 == 2 ? 0.5F : 1.0F});
    auto state = model.make_state(ctx);
    state.attach(next.adapter, next.scale);
    next.alone = generate(ctx, model, state, prompt, options);
    if (dice.coin()) next.options.drafter = flawed_oracle(prompt, next.alone.tokens, 5);
  }
  Engine engine(ctx, model, limits, {.capacity = 50000});
  for (int round = 0; round < 2; ++round) {
    std::vector<Request> running;
    running.reserve(asked.size());
    for (const Asked& one : asked) running.push_back(engine.submit(one.prompt, one.options, one.adapter, one.scale));
    for (std::size_t at = 0; at < asked.size(); ++at) {
      Ids streamed;
      const Generation result = running[at].wait([&](const Piece& piece) {
        streamed.insert(streamed.end(), piece.tokens.begin(), piece.tokens.end());
        if (limits.memory_bytes) CHECK(engine.load().bytes <= *limits.memory_bytes);
      });
      CHECK(result.tokens == asked[at].alone.tokens);
      CHECK(streamed == result.tokens);
      if (round == 1 && !limits.memory_bytes) CHECK(result.reused_tokens == result.prompt_tokens - 1);
    }
  }
}

}  // namespace lamina::test
