#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include <lamina/core/replayed_step.hpp>
#include <lamina/models/maya3.hpp>
#include <lamina/models/moshi.hpp>

#include "ops/table.hpp"
#include "small_model.hpp"
#include "support/files.hpp"
#include "switches.hpp"

namespace lamina::test {

struct Onlooker : Observer<Cuda> {
  explicit Onlooker(Context<Cuda>& ctx) : Observer(ctx) {}
  void leave(Context<Cuda>& /*ctx*/, std::string_view /*layer*/, View<Cuda> /*output*/) override { ++layers; }

  int layers = 0;
};

/// An observer would turn replay off too, but also changes which operations are fused.
inline Context<Cuda> context_with_graphs(bool graphs) {
  const ScopedVariable variable("LAMINA_CUDA_GRAPHS", graphs ? "1" : "0");
  return {};
}

TEST_CASE("the default step is widened to 2048 rows, within the capacity and the windows, and no other is") {
  const Context<Cuda> ctx;
  const auto step_rows = [&](Index window, const StateOptions& options) {
    return State<Cuda>(ctx, {{1, 8}, {1, 8, window}}, options).step_rows();
  };
  CHECK(step_rows(0, {}) == 2048);
  CHECK(step_rows(0, {.capacity = 700}) == 700);
  CHECK(step_rows(0, {.capacity = 10}) == 256);
  CHECK(step_rows(1000, {}) == 1000);
  CHECK(step_rows(16, {}) == 256);
  CHECK(step_rows(0, {.step_rows = 8}) == 8);
  CHECK(step_rows(16, {.step_rows = 3000}) == 3000);
  CHECK(step_rows(0, {.widen_steps = false}) == 256);
  struct Derived : Cuda {
    using Cuda::Cuda;
  };
  CHECK(State<Derived>(Context<Derived>(), {{1, 8}}).step_rows() == 256);
}

TEST_CASE("a replayed step takes effect once a call, and owns its temporaries") {
  Context<Cuda> ctx;
  const Tensor<Cuda> x = ctx.upload(std::vector{1.0F}, 1);
  Recording recording;
  Recording inner;
  int recorded = 0;
  const auto step = [&] {
    ++recorded;
    const Tensor<Cuda> twin = ctx.copy(x);
    ctx.replay(inner, [&] { ctx(op::Add{}, x, twin); });
  };
  for (const float expected : {2.0F, 4.0F, 8.0F}) {
    const Tensor<Cuda> bystander = recorded == 0 ? Tensor<Cuda>() : ctx.upload(std::vector{-1.0F}, 1);
    ctx.replay(recording, step);
    CHECK(ctx.download(x)[0] == expected);
    if (!bystander.empty()) CHECK(ctx.download(bystander)[0] == -1.0F);
    ctx.trim();
  }
  CHECK(recorded == 1);

  Context<Cuda> other;
  other.replay(recording, [&] { other(op::Fill{7.0F}, x); });
  CHECK(other.download(x)[0] == 7.0F);
}

TEST_CASE("a step that throws has no effect, and leaves the context usable") {
  Context<Cuda> ctx;
  const Tensor<Cuda> x = ctx.upload(std::vector{1.0F}, 1);
  Recording recording;
  const auto fails = [&](auto transfer, std::string_view word) {
    const auto step = [&] {
      ctx(op::Fill{9.0F}, x);
      transfer();
    };
    check_error<InputError>([&] { ctx.replay(recording, step); }, {"replayed step", word});
  };
  fails([&] { ctx.download(x); }, "download");
  fails([&] { ctx.write(x, std::vector{2.0F}); }, "upload");
  fails([&] { ctx.synchronize(); }, "wait");
  ctx.replay(recording, [&] { ctx(op::Add{}, x, x); });
  CHECK(ctx.download(x)[0] == 2.0F);
}

TEST_CASE("cuBLAS runs before, inside and after a graph") {
  const auto script = []<class B>(Rig<B>& rig) {
    const typename B::Matrix weights(RandomCodes(rig.dice, {40, 64, 4, 32}).weights(), rig.threads);
    const View<B> x = rig.random(20, 64);
    const MutableView<B> y = rig.random(20, 40);
    const auto step = [&] { rig.ctx(op::MatMul{.accumulate = true}, y, x, weights, View<B>()); };
    Recording recording;
    for (int round = 0; round < 2; ++round) {
      step();
      rig.ctx.replay(recording, step);
    }
    return rig.contents();
  };
  CHECK(departure(1, script) <= kExactTolerance);
}

TEST_CASE("replayed decoding equals plain decoding, across a change of adapter and a copy of the state") {
  const SmallModel model = small_model(WeightFormat::int4);
  const auto adapter = load_adapter(model, small_folder() / "adapter");
  const auto decode = [&](bool replayed, float adapter_scale) {
    Context<Cuda> ctx = context_with_graphs(replayed);
    ctx.backend().overlap_kernels(replayed);
    State<Cuda> state = model.make_state(ctx, {.capacity = 100});
    Generator generator(ctx, model, state, {.temperature = 0.9F, .top_k = 20, .repetition_penalty = 1.1F});
    std::vector<float> results{static_cast<float>(generator.start(small_prompt()))};
    for (int step = 0; step < 9; ++step) {
      if (step == 3) state.attach(adapter, adapter_scale);
      if (step == 6) state = State<Cuda>(state);
      results.push_back(static_cast<float>(generator.next()));
    }
    state.detach();
    for (const float logit : ctx.download(model(ctx, std::vector<TokenId>{1}, state))) results.push_back(logit);
    return results;
  };
  const std::vector<float> replayed = decode(true, 1.0F);
  CHECK(replayed == decode(false, 1.0F));
  CHECK(replayed != decode(true, 0.0F));
}

/// What `script(ctx, keep)` gives to `keep`, which must be the same, bit for bit, with and without replay.
inline void check_replay_changes_nothing(auto script) {
  const auto results = [&](bool replayed) {
    Context<Cuda> ctx = context_with_graphs(replayed);
    std::vector<float> kept;
    script(ctx, [&](const auto& values) {
      for (const auto value : values) kept.push_back(static_cast<float>(value));
    });
    return kept;
  };
  const std::vector<float> replayed = results(true);
  REQUIRE(!replayed.empty());
  CHECK(replayed == results(false));
}

TEST_CASE("a replayed step is recorded anew for a state that takes LongRoPE's other factors") {
  LlamaConfig config = read_config<LlamaConfig>(small_folder());
  for (BlockOptions& block : config.blocks) {
    const Index pairs = block.attention.head_dim / 2;
    block.attention.rope.long_rope = {16, std::vector(pairs, 1.0), std::vector(pairs, 3.0)};
  }
  const auto model = load<SmallModel>(open_checkpoint(small_folder()), config, {.threads = 1});
  check_replay_changes_nothing([&](Context<Cuda>& ctx, auto keep) {
    const Tensor<Cuda, TokenId> ids = ctx.upload(small_prompt(), 1);
    const Tensor<Cuda> logits = ctx.tensor(1, model.vocab_size());
    ReplayedStep<Cuda> replayed;
    for (const Index capacity : {16, 17}) {  // Their caches are of one size.
      State<Cuda> state = model.make_state(ctx, {.capacity = capacity});
      const std::array step{Segment<State<Cuda>>{&state, ids.rows()}};
      replayed(ctx, step, [&](const Batch<Cuda>& batch) { ctx(op::Copy{}, logits, model(ctx, ids.view(), batch)); });
      keep(ctx.download(logits));
    }
  });
}

TEST_CASE("a replayed step of several streams follows its streams, their rows and their adapters") {
  const SmallModel model = small_model();
  const auto adapter = load_adapter(model, small_folder() / "adapter");
  std::vector<int> host_runs;  // By the end of each step, first with replay and then without.
  check_replay_changes_nothing([&](Context<Cuda>& ctx, auto keep) {
    std::vector states(3, model.make_state(ctx, {.capacity = 20}));
    model(ctx, small_prompt(), states[2]);
    std::vector<Segment<State<Cuda>>> segments{{&states[0], 1}, {&states[1], 2}};
    const Tensor<Cuda, TokenId> ids = ctx.upload(std::vector{1, 2, 3}, 1);
    const Tensor<Cuda> logits = ctx.tensor(2, model.vocab_size());
    ReplayedStep<Cuda> replayed;
    int runs = 0;
    const auto step = [&] {
      replayed(ctx, segments, [&](const Batch<Cuda>& batch) {
        ++runs;
        ctx(op::Copy{}, logits, model(ctx, ids.view(), batch));
      });
      keep(ctx.download(logits));
      host_runs.push_back(runs);
    };
    step();
    ctx.write(ids, std::vector{4, 5, 6});
    step();
    segments[0].state = &states[2];
    states[1] = State<Cuda>(states[1]);
    step();
    std::swap(segments[0].rows, segments[1].rows);
    step();
    states[1].attach(adapter);
    step();
    states[1].attach(adapter, 0.5F);
    step();
    states[2] = model.make_state(ctx, {.capacity = 200});
    step();
    segments[1].state = segments[0].state;
    check_error<InputError>(step, {"twice"});
    CHECK(states[2].position() == 2);
  });
  CHECK(host_runs == std::vector{1, 1, 1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6, 7});
}

TEST_CASE("replayed frames of Mimi equal plain ones, across a fork, a reset, a longer step and another model") {
  auto config = read_config<MimiConfig>(fixture("cases/mimi"));
  config.seanet.ratios = {3, 2};  // Short frames, as the emulator is slow.
  const auto make = [&](std::uint64_t seed) {
    return load<Mimi<Cuda>>(random_weights({seed}), config, {.threads = 1});
  };
  check_replay_changes_nothing([&](Context<Cuda>& ctx, auto keep) {
    Mimi<Cuda> mimi = make(1);
    auto ear = mimi.make_encoder_state(ctx);
    auto voice = mimi.make_decoder_state(ctx);
    auto other_voice = voice;
    Dice dice(1);
    Tensor<Cuda> held;
    const auto run = [&](int steps, Index frames = 1, Index codebooks = 3) {
      for (int step = 0; step < steps; ++step) {
        const Tensor<Cuda, TokenId> codes = mimi.encode(ctx, dice.values(frames * mimi.frame_size()), codebooks, ear);
        const std::vector<TokenId> on_host = ctx.download(codes);
        keep(on_host);
        keep(ctx.download(mimi.decode(ctx, codes, voice)));
        const Tensor<Cuda> earlier = std::exchange(held, mimi.decode(ctx, on_host, codebooks, other_voice));
        keep(ctx.download(earlier));
      }
    };
    run(7);
    run(1, 2);
    run(2);
    run(1, 1, 2);
    ear.reset();
    voice.reset();
    run(3);
    ear = MimiEncoderState<Cuda>(ear);
    voice = other_voice;
    run(5);
    mimi = make(2);
    run(2);
  });
}

TEST_CASE("replayed frames of Moshi equal plain ones, across a fork, an observed frame and a reset") {
  auto config = read_config<MoshiConfig>(fixture("cases/moshi"));
  config.codec.seanet.ratios = {3, 2};
  const auto moshi = load<Moshi<Cuda>>(random_weights(), config, {.threads = 1});
  check_replay_changes_nothing([&](Context<Cuda>& ctx, auto keep) {
    MoshiDialogue dialogue(ctx, moshi);
    Dice dice(1);
    std::optional<MoshiState<Cuda>> saved;
    for (int frame = 0; frame < 10; ++frame) {
      if (frame == 2) saved = dialogue.state();
      if (frame == 5) dialogue.state() = *saved;
      if (frame == 8) dialogue.reset();
      std::optional<Onlooker> onlooker;
      if (frame == 6) onlooker.emplace(ctx);
      const MoshiReply reply = dialogue.step(dice.values(dialogue.frame_size()));
      if (onlooker) keep(std::array{onlooker->layers});
      keep(reply.samples);
      keep(dialogue.state().said);
    }
  });
}

TEST_CASE("replayed frames of Maya3 equal plain ones, across a forced frame and another prompt") {
  const auto model = load<Maya3<Cuda>>(fixture("cases/maya3"), {.threads = 1});
  check_replay_changes_nothing([&](Context<Cuda>& ctx, auto keep) {
    maya3::FrameStream stream(ctx, model, {}, {.capacity = 8, .sampling = {.temperature = 1.0F, .top_k = 10}});
    for (TokenId frame = 0; frame < 5; ++frame) {
      if (frame % 3 == 0) stream.start(std::vector<TokenId>{1 + frame, 63});
      if (frame == 2) {
        const std::span<const TokenId> drawn = stream.complete(frame);
        keep(ctx.download(stream.force(std::vector<TokenId>(stream.codebooks(), 7))));
        CHECK(drawn[0] == frame);
      } else {
        keep(stream.complete(frame));
      }
      stream.advance();
      keep(stream.logits());
    }
  });
}

}  // namespace lamina::test
