#pragma once

#include <cstddef>
#include <vector>

#include <emulator/controls.hpp>

#include <lamina/core/replayed_step.hpp>
#include <lamina/layers/auto_linear.hpp>
#include <lamina/models/chatglm.hpp>
#include <lamina/models/maya3.hpp>
#include <lamina/models/moshi.hpp>
#include <lamina/pipelines/detail/text_presets.hpp>

#include "ops/table.hpp"
#include "small_model.hpp"
#include "switches.hpp"

// What the host submits for models of the published widths, heads and codebooks, on a device of an H100's size that
// runs nothing. The models have few layers and a short text vocabulary, so that they load quickly.
namespace lamina::test {

inline emulator::Settings only_counting() { return {.run_kernels = false, .multiprocessors = 132}; }

/// The work between two readings was `graphs` graphs, with at most an upload and a wait for each, and nothing else.
inline void check_only_graphs(const emulator::Counters& before, const emulator::Counters& after, std::size_t graphs) {
  CHECK(after.graph_launches - before.graph_launches == graphs);
  CHECK(after.uploads - before.uploads <= graphs);
  CHECK(after.synchronisations - before.synchronisations <= graphs);
  CHECK(after.launches == before.launches);
  CHECK(after.allocations == before.allocations);
}

/// Checks each of a few steps that follow a warm-up.
inline void check_steady_steps(std::size_t graphs, auto step) {
  for (int warm_up = 0; warm_up < 5; ++warm_up) step();
  for (int steady = 0; steady < 3; ++steady) {
    const emulator::Counters before = emulator::counters();
    step();
    check_only_graphs(before, emulator::counters(), graphs);
  }
}

/// The kernels and cuBLAS calls that a second layer adds to a token, with a cache of the default capacity.
inline std::size_t launches_per_layer(DecoderConfig config, const RandomFormat& format) {
  const emulator::Session session(only_counting());
  const auto launches = [&](std::size_t layers) {
    config.vocab_size = 256;
    config.blocks.resize(layers);
    const auto model = load<CausalLm<Cuda, AutoLinear<Cuda>>>(random_weights(format), config);
    Context<Cuda> ctx;
    State<Cuda> state = model.make_state(ctx);
    Generator generator(ctx, model, state);
    generator.start(std::vector{1});
    const emulator::Counters before = emulator::counters();
    generator.next();
    const emulator::Counters after = emulator::counters();
    CHECK(after.launches == before.launches);
    return after.graph_kernels - before.graph_kernels + after.gemms - before.gemms;
  };
  const std::size_t two = launches(2);
  const std::size_t one = launches(1);
  REQUIRE(two > one);
  return two - one;
}

TEST_CASE("a token of GLM-4 or Qwen3 takes at most eight kernels a layer" * needs_graphs()) {
  const RandomFormat gptq{0, DType::f16, GptqConfig{}};
  CHECK(launches_per_layer(ChatGlmConfig::from(ConfigFile::parse(detail::kGlm4Preset)), gptq) <= 8);
  CHECK(launches_per_layer(Qwen3Config::from(ConfigFile::parse(detail::kQwen3Preset)), {}) <= 8);
}

TEST_CASE("a frame of Moshi is three graphs, and one of its codec one each way" * needs_graphs()) {
  const emulator::Session session(only_counting());
  MoshiConfig config = MoshiConfig::from({});
  config.vocab_size = 256;
  for (auto* blocks : {&config.temporal, &config.depth, &config.codec.blocks}) blocks->resize(1);
  const auto moshi = load<Moshi<Cuda>>(random_weights(), config);
  Context<Cuda> ctx;
  MoshiDialogue dialogue(ctx, moshi);
  std::vector<float> samples(dialogue.frame_size());
  check_steady_steps(3, [&] { dialogue.step(samples); });

  auto ear = moshi.codec().make_encoder_state(ctx);
  auto voice = moshi.codec().make_decoder_state(ctx);
  check_steady_steps(2, [&] {
    const Tensor<Cuda, TokenId> codes = moshi.codec().encode(ctx, samples, 32, ear);
    ctx.read(moshi.codec().decode(ctx, codes, voice), samples);
  });
}

TEST_CASE("a frame of Maya3's speech is three graphs" * needs_graphs()) {
  const emulator::Session session(only_counting());
  Maya3Config config = Maya3Config::from({}, ConfigFile::parse(detail::kQwen3Preset));
  config.backbone.vocab_size = 256;
  config.audio_token = 0;
  config.backbone.blocks.resize(1);
  config.depth.layers = 1;
  MimiConfig codec_config = MimiConfig::from({});
  codec_config.blocks.resize(1);
  const auto model = load<Maya3<Cuda>>(random_weights(), config);
  const auto codec = load<Mimi<Cuda>>(random_weights(), codec_config);
  Context<Cuda> ctx;
  std::vector<emulator::Counters> at_frame;
  maya3::speak(ctx, model, codec, {{}, {{{1, 0}, 9, 9}}}, {}, [&](std::span<const float> /*samples*/) {
    at_frame.push_back(emulator::counters());
    return true;
  });
  REQUIRE(at_frame.size() == 9);
  for (std::size_t frame = 5; frame < at_frame.size(); ++frame)
    check_only_graphs(at_frame[frame - 1], at_frame[frame], 3);
}

TEST_CASE("a step of several streams is one graph" * needs_graphs()) {
  const emulator::Session session(only_counting());
  const SmallModel model = small_model(WeightFormat::int4);
  Context<Cuda> ctx;
  std::vector states(32, model.make_state(ctx, {.capacity = 100}));
  std::vector<Segment<State<Cuda>>> segments;
  for (State<Cuda>& state : states) segments.push_back({&state, 1});
  const Tensor<Cuda, TokenId> ids = ctx.upload(std::vector<TokenId>(32), 1);
  ReplayedStep<Cuda> replayed;
  check_steady_steps(1, [&] {
    replayed(ctx, segments, [&](const Batch<Cuda>& batch) { ctx(op::ArgMax{}, ids, model(ctx, ids.view(), batch)); });
    ctx.download(ids);
  });
}

}  // namespace lamina::test
