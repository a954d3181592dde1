#include <map>

#include <lamina/models/moshi.hpp>

#include "support/layers.hpp"

namespace lamina::test {
namespace {

struct Talker {
  Context<Cpu> ctx{ContextOptions{.threads = 2}};
  Moshi<Cpu> moshi = load<Moshi<Cpu>>(fixture("cases/moshi"));

  /// The text token and the codes of `frames` greedy frames, on user codes that `seed` gives.
  static std::vector<TokenId> run(MoshiGenerator<Cpu>& generator, int frames, int seed) {
    Dice dice(seed);
    std::vector<TokenId> said;
    for (int frame = 0; frame < frames; ++frame) {
      const MoshiFrame reply = generator.step(random_codes(8, 32, dice));
      said.push_back(reply.text);
      extend(said, reply.codes);
    }
    return said;
  }
};

constexpr MoshiSampling kGreedy{.text = {}, .audio = {}};

TEST_CASE_FIXTURE(Talker, "a frame allocates nothing after warm-up") {
  MoshiDialogue dialogue(ctx, moshi);
  const std::vector<float> frame = random_values(dialogue.frame_size());
  for (int warm_up = 0; warm_up < 2; ++warm_up) dialogue.step(frame);
  const std::size_t before = example::allocations();
  for (int step = 0; step < 100; ++step) dialogue.step(frame);
  CHECK(example::allocations() == before);
}

TEST_CASE_FIXTURE(Talker, "Moshi's state can be forked, restored and reset, and survives errors") {
  MoshiState<Cpu> state(ctx, moshi);
  MoshiGenerator generator(ctx, moshi, state, kGreedy);
  const std::vector<TokenId> opening = run(generator, 12, 1);
  const MoshiState<Cpu> saved = state;
  const std::vector<TokenId> sequel = run(generator, 40, 2);
  state = saved;
  check_error<InputError>([&] { generator.step(std::vector<TokenId>(7)); }, {"8 codes", "not 7"});
  check_error<InputError>([&] { generator.step(std::vector<TokenId>(8, 32)); }, {"32", "out of range"});
  {
    const Saboteur saboteur(ctx, "depth_decoder.lm_heads");
    check_error<ResourceError>([&] { run(generator, 1, 3); }, {"sabotage"});
  }
  CHECK(run(generator, 40, 2) == sequel);
  state.reset();
  CHECK(run(generator, 12, 1) == opening);
  CHECK(run(generator, 40, 3) != sequel);
}

TEST_CASE_FIXTURE(Talker, "a dialogue decodes every text token but the padding") {
  MoshiOptions options{.decode_text = [](TokenId id) { return std::to_string(id); }, .capacity = 501};
  options.sampling.text = {.temperature = 100.0F};
  MoshiDialogue dialogue(ctx, moshi, options);
  const std::vector<float> frame(dialogue.frame_size());
  check_error<InputError>([&] { dialogue.step(std::span(frame).first(5)); }, {"1920 samples", "not 5"});
  int silent = 0;
  while (dialogue.frames() < 500) {
    const MoshiReply reply = dialogue.step(frame);
    const bool padding = reply.token == 0 || reply.token == 3;
    silent += padding ? 1 : 0;
    CHECK(reply.text == (padding ? "" : std::to_string(reply.token)));
  }
  CHECK(silent > 0);
  check_error<InputError>([&] { dialogue.step(frame); }, {"context is full"});
  dialogue.reset();
  CHECK(dialogue.step(frame).samples.size() == frame.size());
}

TEST_CASE("the defaults of the configs are the published sizes") {
  const auto shapes = [](const ConfigFile& file) {
    std::map<std::string, Shape> found;
    for (const auto& binding : dry_run<Moshi<Cpu>>(MoshiConfig::from(file))) found[binding.key] = binding.info.shape;
    return found;
  };
  const auto published = shapes(ConfigFile::read(fixture("published/moshi.config.json")));
  CHECK(published.size() == 683);
  CHECK(shapes(ConfigFile()) == published);
}

}  // namespace
}  // namespace lamina::test
