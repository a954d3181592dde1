// The rules of the frame loop, on scripted logits.
#include <cmath>
#include <functional>
#include <map>
#include <vector>

#include <lamina/pipelines/maya3/detail/frame_loop.hpp>

#include "support/errors.hpp"

namespace lamina::test {
namespace {

using maya3::Ending;
constexpr TokenId kEnd = 200;
using Logits = std::map<TokenId, double>;  // The other classes are out of reach.

/// Stands in for a FrameStream, with the logits of each frame from a function of its number.
struct Scripted : detail::tts::FrameSteps {
  explicit Scripted(std::function<Logits(Index)> logits_of) : script(std::move(logits_of)) {}

  std::function<Logits(Index)> script;
  std::vector<TokenId> codes;
  std::vector<float> row;
  Index advanced = 0;
  maya3::Spoken spoken;

  void start(std::span<const TokenId> /*prompt*/) override {}
  void advance() override { ++advanced; }
  std::span<const TokenId> complete(TokenId first) override { return {&codes.emplace_back(first), 1}; }
  std::span<const float> logits() override {
    row.assign(kEnd + 1, -1e4F);
    for (const auto& [code, logit] : script(advanced)) row[code] = static_cast<float>(logit);
    return row;
  }

  bool ended(Index frames, Ending ending) const { return spoken.frames == frames && spoken.ending == ending; }
};

Scripted play(std::function<Logits(Index)> script, const maya3::Piece& piece, const maya3::SpeechOptions& options = {},
              Index cancel_at = -1) {
  Scripted stream{std::move(script)};
  detail::Random random(options.seed);
  Index emitted = 0;
  stream.spoken = detail::tts::run_piece(stream, piece, options, random, [&](auto) { return ++emitted != cancel_at; });
  CHECK(emitted == stream.spoken.frames);
  return stream;
}

/// Logits that give the end the probability p at the default temperature, against a code that is not a recent one.
Logits end_with(double p, Index frame) { return {{frame % 100, 0.9 * std::log(1 - p)}, {kEnd, 0.9 * std::log(p)}}; }

double end_probability(const Logits& given, const maya3::SpeechOptions& options,
                       const std::vector<TokenId>& earlier = {}, double boost = 0.0) {
  Scripted stream{[&](Index) { return given; }};
  detail::tts::FirstLevel level(options);
  level.set(stream.logits(), earlier, boost);
  return level.end_probability();
}

auto near(double value) { return doctest::Approx(value).epsilon(1e-6); }

TEST_CASE("level 0: the boost and the penalty come after the temperature") {
  const Logits logits{{3, 0.9}, {kEnd, 1.8}};
  const auto share = [](double code, double end) { return near(1 / (1 + std::exp(code - end))); };
  CHECK(end_probability(logits, {}) == share(1, 2));
  CHECK(end_probability(logits, {}, {}, 4) == share(1, 6));
  CHECK(end_probability(logits, {}, {3}) == share(0.2, 2));
  CHECK(end_probability(logits, {}, {3, 3, 3}) == share(0.2, 2));
  std::vector<TokenId> earlier(12, 9);
  earlier[0] = 3;
  CHECK(end_probability(logits, {}, earlier) == share(0.2, 2));
  earlier.push_back(9);
  CHECK(end_probability(logits, {}, earlier) == share(1, 2));
}

TEST_CASE("level 0: top-k counts the end among its 64, and top-p follows it") {
  Logits logits{{kEnd, 0.0}, {100, -0.1}};
  for (TokenId code = 0; code < 63; ++code) logits[code] = 0.9;
  CHECK(end_probability(logits, {}) == near(1 / (1 + 63 * std::exp(1))));
  logits[63] = 0.9;
  CHECK(end_probability(logits, {}) == 0.0);
  const Logits three{{1, std::log(0.5)}, {kEnd, std::log(0.3)}, {2, std::log(0.2)}};
  CHECK(end_probability(three, {.temperature = 1, .top_p = 0.85F}) == near(0.3));
  CHECK(end_probability(three, {.temperature = 1, .top_p = 0.7F}) == near(0.3 / 0.8));
  CHECK(end_probability(three, {.temperature = 1, .top_k = 2, .top_p = 0.6F}) == 0.0);
}

TEST_CASE("level 0: codes are drawn in proportion, and the end never is") {
  const auto script = [](Index) { return Logits{{5, 0.9 * std::log(3)}, {7, 0.0}, {kEnd, 5.0}}; };
  std::map<TokenId, int> counts;
  for (std::uint64_t seed = 0; seed < 2000; ++seed) ++counts[play(script, {.most_frames = 1}, {.seed = seed}).codes[0]];
  CHECK(counts[5] + counts[7] == 2000);
  CHECK(std::abs(counts[5] - 1500) < 70);
  CHECK(play(script, {.most_frames = 2}, {.top_k = 1}).codes == std::vector<TokenId>{5, 5});
}

TEST_CASE("level 0: greedy choices still feel the penalty") {
  const auto script = [](Index) { return Logits{{1, 1.0}, {2, 0.5}, {3, NAN}}; };
  CHECK(play(script, {.most_frames = 3}, {.temperature = 0}).codes == std::vector<TokenId>{1, 2, 1});
  check_error<InputError>([] { play([](Index) { return Logits{{1, HUGE_VAL}}; }, {}); },
                          {"infinity", "forward --trace"});
}

TEST_CASE("the stop rule waits for the least number of frames") {
  const Scripted eager = play([](Index frame) { return end_with(0.99, frame); }, {.least_frames = 7});
  CHECK(eager.ended(7, Ending::end_of_audio));
  CHECK(eager.advanced == 7);
}

TEST_CASE("the stop rule: the end leads, or is likely, or has been likely enough in all") {
  const auto crowd = [](double end) {
    Logits logits{{kEnd, end}};
    for (TokenId code = 0; code < 50; ++code) logits[code] = 0.0;
    return play([=](Index) { return logits; }, {.most_frames = 6});
  };
  CHECK(crowd(0.01).ended(4, Ending::end_of_audio));
  CHECK(crowd(-0.01).ended(6, Ending::length_limit));
  const auto once = [](double p) {
    return play([=](Index frame) { return end_with(frame == 9 ? p : 1e-9, frame); }, {.most_frames = 20});
  };
  CHECK(once(0.351).ended(9, Ending::end_of_audio));
  CHECK(once(0.349).ended(20, Ending::length_limit));
  // 1 - 0.9^8 is 0.57 and 1 - 0.9^9 is 0.61, counted from frame 10.
  CHECK(play([](Index frame) { return end_with(0.1, frame); }, {.least_frames = 10}).ended(18, Ending::end_of_audio));
}

TEST_CASE("the last frame is not fed back, at the length limit or when the caller cancels") {
  const auto endless = [](Index frame) { return end_with(1e-9, frame); };
  const Scripted limited = play(endless, {.most_frames = 300});
  CHECK(limited.ended(300, Ending::length_limit));
  CHECK(limited.advanced == 299);
  const Scripted cancelled = play(endless, {}, {}, 3);
  CHECK(cancelled.ended(3, Ending::cancelled));
  CHECK(cancelled.advanced == 2);
}

Scripted play_codes(const std::function<Index(Index)>& code_at, std::vector<maya3::FrameRange> unguarded = {}) {
  return play([=](Index frame) { return Logits{{code_at(frame), 0.0}}; },
              {.most_frames = 150, .unguarded = std::move(unguarded)});
}

TEST_CASE("the loop guard ends a stall or a cycle that outlasts its boost by 24 frames") {
  CHECK(play_codes([](Index) { return 5; }).ended(32 + 24, Ending::loop));
  CHECK(play_codes([](Index frame) { return frame == 0 ? 1 : 5; }).ended(34 + 24, Ending::loop));
  for (const Index lag : {2, 7, 16})
    CHECK(play_codes([=](Index frame) { return frame % lag; }).ended(64 + 24, Ending::loop));
  CHECK(play_codes([](Index frame) { return frame % 17; }).ended(150, Ending::length_limit));
  // Of the 48 pairs at lag 16, each phase that never repeats spoils 3: 36 are 75%, and 33 are 69%.
  const auto spoiled = [](Index phases) {
    return play_codes([=](Index frame) { return frame % 16 < phases ? 20 + frame : frame % 16; });
  };
  CHECK(spoiled(4).ended(88, Ending::loop));
  CHECK(spoiled(5).ended(150, Ending::length_limit));
}

TEST_CASE("the loop guard boosts the end by 4, until a check is clean") {
  // The stalled code scores -0.8, and the end -4.7 before its boost.
  const Scripted urged = play([](Index) { return Logits{{5, 0.0}, {kEnd, 0.9 * -4.7}}; }, {.least_frames = 30});
  CHECK(urged.ended(32, Ending::end_of_audio));
  const auto recovers = [](Index frame) {
    return frame < 34 ? Logits{{5, 0.0}} : end_with(frame < 36 ? 1e-9 : 0.02, frame);
  };
  CHECK(play(recovers, {.most_frames = 60}).ended(60, Ending::length_limit));
}

TEST_CASE("the loop guard rests in unguarded ranges") {
  CHECK(play_codes([](Index) { return 5; }, {{40, 70}}).ended(70 + 24, Ending::loop));
}

TEST_CASE("speech options are checked") {
  check_error<InputError>([] { maya3::SpeechOptions{.top_p = 2}.check(); }, {"top_p"});
  check_error<InputError>([] { maya3::SpeechOptions{.repetition_penalty = -1}.check(); }, {"repetition_penalty"});
  check_error<InputError>([] { maya3::SpeechOptions{.depth_temperature = NAN}.check(); }, {"temperature"});
}

}  // namespace
}  // namespace lamina::test
