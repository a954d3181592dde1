#include <lamina/backends/cpu.hpp>
#include <lamina/models/wavlm.hpp>

#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

/// Hears the first sample of each frame as an id, and notes the length of each window.
struct ScriptedCtc {
  CtcConfig<WaveformEncoderConfig> settings{.encoder = {.features = {.stages = {{1, 2, 2}}}},
                                            .preprocessor = {200, false}};
  Index late_in_odd_windows = 0;  // In frames.
  mutable std::vector<Index> windows;

  const auto& config() const { return settings; }

  Tensor<Cpu> operator()(Context<Cpu>& ctx, std::span<const float> samples) const {
    const Index frames = settings.encoder.frames(std::ssize(samples));
    if (frames == 0) throw InputError("too short");
    const Index delay = std::ssize(windows) % 2 * late_in_odd_windows;
    windows.push_back(frames);
    std::vector<float> logits(frames * 5);
    for (Index frame = delay; frame < frames; ++frame)
      logits[frame * 5 + std::lround(samples[2 * (frame - delay)])] = 1.0F;
    return ctx.upload(logits, 5);
  }
};

CtcVocabulary letters() { return CtcVocabulary({{0, "<pad>"}, {1, " "}, {2, "a"}, {3, "b"}}); }

std::vector<float> spoken(const std::vector<int>& ids) {
  std::vector<float> samples;
  for (const int id : ids) samples.insert(samples.end(), 2, static_cast<float>(id));
  return samples;
}

TEST_CASE("CTC merges repeats, drops blanks and trims spaces") {
  Context<Cpu> ctx({Precision::exact, 1});
  const ScriptedCtc model;
  Transcriber transcriber(ctx, model, letters());
  transcriber.push(std::vector{2.0F});
  check_error<InputError>([&] { transcriber.finish(); }, {"too short"});
  for (int recording = 0; recording < 2; ++recording) {
    CHECK(transcriber.push(spoken({1, 0, 2, 2, 0, 2, 3, 1, 1, 4, 3, 1, 0})).empty());
    CHECK(transcriber.finish() == "aab <unk>b");
  }
  check_error<InputError>([&] { Transcriber(ctx, model, letters(), {1.0, 0.6}); }, {"overlap"});
}

TEST_CASE("windows that disagree about a letter's frame neither drop nor double it") {
  Context<Cpu> ctx({Precision::exact, 1});
  Dice dice(3);
  for (int round = 0; round < 50; ++round) {
    std::vector<int> ids;
    std::string expected;
    for (Index count = dice.between(1, 150); count > 0; --count) {
      ids.insert(ids.end(), dice.between(1, 2), dice.one_of({2, 3}));
      expected += ids.back() == 2 ? 'a' : 'b';
      ids.insert(ids.end(), dice.between(4, 7), 0);
    }
    const ScriptedCtc model{.late_in_odd_windows = 1};
    Transcriber transcriber(ctx, model, letters(), {.window_seconds = 1.0, .overlap_seconds = 0.4});
    const std::vector<float> samples = spoken(ids);
    std::string text;
    for (std::span rest(samples); !rest.empty();) {
      const Index count = std::min(std::ssize(rest), dice.between(0, 700));
      text += transcriber.push(rest.first(count));
      rest = rest.subspan(count);
    }
    CHECK(text + transcriber.finish() == expected);
    CHECK(std::ranges::max(model.windows) == std::min<Index>(100, std::ssize(ids)));
  }
}

}  // namespace
}  // namespace lamina::test
