// The model and the codec together. Their numbers are checked by the golden cases.
#include <algorithm>
#include <vector>

#include <lamina/backends/cpu.hpp>
#include <lamina/models/maya3.hpp>

#include "audio_callback/allocations.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

constexpr Index kFrameSize = 1920;
constexpr Index kGap = 3600;

MimiConfig codec_config(Index codebooks, Index codebook_size) {
  auto config = read_config<MimiConfig>(fixture("cases/mimi"));
  config.quantizer.all.codebooks = codebooks;
  config.quantizer.all.entries = codebook_size;
  return config;
}

struct Tiny {
  Context<Cpu> ctx{{.precision = Precision::exact, .threads = 2}};
  Maya3<Cpu> model = load<Maya3<Cpu>>(fixture("cases/maya3"), {.threads = 1});
  Mimi<Cpu> codec = load<Mimi<Cpu>>(random_weights(), codec_config(12, 40), {.threads = 1});
  maya3::Script script{{random_values(24), {68, 3, 63}, std::vector<TokenId>(24, 5)},
                       {{{1, 2, 63}, 6, 6}, {{9, 8, 7, 6, 63}, 4, 4}}};

  /// The codes of each piece.
  std::vector<std::vector<TokenId>> codes(const maya3::SpeechOptions& options) {
    std::vector<std::vector<TokenId>> pieces(script.pieces.size());
    maya3::generate_frames(ctx, model, script, options, [&](Index piece, std::span<const TokenId> frame) {
      pieces[piece].insert(pieces[piece].end(), frame.begin(), frame.end());
      return true;
    });
    return pieces;
  }
};

TEST_CASE_FIXTURE(Tiny, "streamed speech is each piece's codes decoded at once and clamped, with silence between") {
  for (const Index codebooks : {12, 8}) {
    const maya3::SpeechOptions options{.codebooks = codebooks, .seed = 3};
    std::vector<float> expected;
    for (const std::vector<TokenId>& piece : codes(options)) {
      if (!expected.empty()) expected.resize(expected.size() + kGap);
      for (const float sample : ctx.download(codec.decode(ctx, piece, codebooks)))
        expected.push_back(std::clamp(sample, -1.0F, 1.0F));
    }
    std::vector<float> streamed;
    std::vector<Index> sizes;
    maya3::speak(ctx, model, codec, script, options, [&](std::span<const float> samples) {
      streamed.insert(streamed.end(), samples.begin(), samples.end());
      sizes.push_back(std::ssize(samples));
      return true;
    });
    std::vector<Index> expected_sizes(11, kFrameSize);
    expected_sizes[6] = kGap;
    CHECK(sizes == expected_sizes);
    CHECK(max_difference(streamed, expected) < 1e-4);
    CHECK(maya3::speak(ctx, model, codec, script, options) == streamed);
  }
}

TEST_CASE_FIXTURE(Tiny, "each piece starts afresh after the reference clip") {
  const maya3::SpeechOptions greedy{.temperature = 0, .depth_temperature = 0};
  const auto both = codes(greedy);
  script.pieces.erase(script.pieces.begin());
  CHECK(codes(greedy)[0] == both[1]);
}

TEST_CASE_FIXTURE(Tiny, "the levels above 0 are drawn at their own temperature and top-k") {
  const auto greedy = codes({.temperature = 0, .depth_temperature = 0});
  CHECK(codes({.temperature = 0, .depth_top_k = 1}) == greedy);
  CHECK(codes({.temperature = 0, .seed = 1}) != greedy);
  CHECK(codes({.temperature = 0, .seed = 1}) != codes({.temperature = 0, .seed = 2}));
  CHECK(codes({.seed = 1}) == codes({.depth_temperature = 0.7F, .depth_top_k = 64, .seed = 1}));
}

TEST_CASE_FIXTURE(Tiny, "the caller can cancel at any call") {
  for (const Index last : {1, 6, 7, 9}) {
    Index calls = 0;
    const auto spoken =
        maya3::speak(ctx, model, codec, script, {}, [&](std::span<const float>) { return ++calls < last; });
    CHECK(calls == last);
    CHECK(std::ssize(spoken) == (last <= 6 ? 1 : 2));
    CHECK(spoken.back().ending == maya3::Ending::cancelled);
  }
}

TEST_CASE_FIXTURE(Tiny, "after warm-up a frame allocates nothing") {
  script.pieces = {{{1, 2, 63}, 50, 50}};
  Context<Cpu> fast({.threads = 2});
  const auto quantised = load<Maya3<Cpu>>(fixture("cases/maya3"), {.weights = WeightFormat::int8, .threads = 1});
  std::vector<std::size_t> counts;
  counts.reserve(50);
  maya3::speak(fast, quantised, codec, script, {}, [&](std::span<const float>) {
    counts.push_back(example::allocations());
    return true;
  });
  REQUIRE(counts.size() == 50);
  CHECK(counts.back() == counts[1]);
}

TEST_CASE_FIXTURE(Tiny, "a frame stream refuses misuse, and stays usable") {
  maya3::FrameStream stream(ctx, model, {}, {.capacity = 3});
  const std::vector<TokenId> prompt{1, 63};
  check_error<InputError>([&] { stream.logits(); }, {"start"});
  stream.start(prompt);
  const std::vector<float> first(stream.logits().begin(), stream.logits().end());
  check_error<InputError>([&] { stream.advance(); }, {"completed"});
  check_error<InputError>([&] { stream.complete(40); }, {"40", "39"});
  check_error<InputError>([&] { stream.force(prompt); }, {"2 codes", "12"});
  stream.complete(1);
  stream.advance();
  stream.complete(2);
  check_error<InputError>([&] { stream.advance(); }, {"context is full"});
  check_error<InputError>([&] { stream.start({}); }, {"empty"});
  stream.start(prompt);
  CHECK(max_difference(stream.logits(), first) == 0.0);
}

TEST_CASE_FIXTURE(Tiny, "speech refuses what does not fit the model") {
  const auto small = load<Mimi<Cpu>>(random_weights(), codec_config(8, 40), {.threads = 1});
  check_error<ConfigError>([&] { maya3::speak(ctx, model, small, script); }, {"8 codebooks", "needs 12"});
  CHECK(std::ssize(maya3::speak(ctx, model, small, script, {.codebooks = 8})) == 10 * kFrameSize + kGap);
  check_error<InputError>([&] { codes({.codebooks = 13}); }, {"13", "12"});
  script.pieces[1].most_frames = 0;
  check_error<InputError>([&] { codes({}); }, {"most_frames"});
}

}  // namespace
}  // namespace lamina::test
