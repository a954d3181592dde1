#include <cmath>

#include <lamina/models/mimi.hpp>
#include <lamina/pipelines/mimi/codes_file.hpp>

#include "support/layers.hpp"

namespace lamina::test {
namespace {

/// The tiny codec, whose window is 3.5 frames, and a clip of 70 frames and a part.
struct Codec {
  static constexpr Index kFrame = 1920;

  Context<Cpu> ctx{kExact};
  Mimi<Cpu> mimi = load<Mimi<Cpu>>(fixture("cases/mimi"));
  std::vector<float> clip = random_values(70 * kFrame + 333);
  std::vector<TokenId> codes = ctx.download(mimi.encode(ctx, clip, 8));
  std::vector<float> decoded = ctx.download(mimi.decode(ctx, codes, 8));

  std::span<const float> samples_of(Index first, Index frames) const {
    return std::span(clip).subspan(first * kFrame, frames * kFrame);
  }
  std::span<const TokenId> codes_of(Index first, Index frames) const {
    return std::span(codes).subspan(first * 8, frames * 8);
  }
  double error(View<Cpu> samples, Index first) {
    return max_difference(ctx.download(samples), std::span(decoded).subspan(first * kFrame, samples.rows()));
  }
};

TEST_CASE_FIXTURE(Codec, "any chunking gives Mimi's offline result") {
  REQUIRE(codes.size() == 71 * 8);
  for (int seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const MimiStateOptions options{dice.one_of<Index>({1, 3, 32, 100})};
    auto ear = mimi.make_encoder_state(ctx, options);
    std::vector<TokenId> got;
    for (std::span<const float> rest = clip; !rest.empty();) {
      const Index count = std::min(std::ssize(rest), dice.between(0, dice.one_of<Index>({2, 2000, 20000})));
      extend(got, ctx.download(mimi.encode(ctx, rest.first(count), 8, ear)));
      rest = rest.subspan(count);
      if (dice.coin()) ear = MimiEncoderState<Cpu>(ear);
    }
    extend(got, ctx.download(mimi.finish(ctx, 8, ear)));
    CHECK(got == codes);
    CHECK(mimi.finish(ctx, 8, ear).rows() == 0);
    auto voice = mimi.make_decoder_state(ctx, options);
    while (voice.frames() < 71) {
      const Index first = voice.frames();
      const Index frames = std::min(71 - first, dice.between(0, 9));
      const Tensor<Cpu> samples = mimi.decode(ctx, codes_of(first, frames), 8, voice);
      REQUIRE(samples.rows() == frames * kFrame);
      CHECK(error(samples, first) < 2e-5);
    }
  }
}

TEST_CASE_FIXTURE(Codec, "streams that share Mimi's steps do not affect each other") {
  std::vector ears(3, mimi.make_encoder_state(ctx));
  std::vector voices(3, mimi.make_decoder_state(ctx));
  Dice dice(5);
  for (int step = 0; step < 12; ++step) {
    std::vector<Segment<MimiEncoderState<Cpu>>> hearing;
    std::vector<Segment<MimiDecoderState<Cpu>>> speaking;
    std::vector<float> input;
    std::vector<TokenId> want;
    for (std::size_t at = 0; at < 3; ++at) {
      const Index frames = dice.between(1, 5);
      extend(input, samples_of(ears[at].frames(), frames));
      extend(want, codes_of(ears[at].frames(), frames));
      hearing.push_back({&ears[at], frames});
      speaking.push_back({&voices[at], frames});
    }
    const Tensor<Cpu, TokenId> got = mimi.encode(ctx, ctx.upload(input, 1), 8, hearing);
    REQUIRE(ctx.download(got) == want);
    const Tensor<Cpu> samples = mimi.decode(ctx, got, speaking);
    Index row = 0;
    for (const auto& [voice, frames] : speaking) {
      CHECK(error(samples.slice_rows(row, frames * kFrame), voice->frames() - frames) < 2e-5);
      row += frames * kFrame;
    }
  }
}

TEST_CASE_FIXTURE(Codec, "fewer codebooks are the leading ones") {
  for (const Index used : {1, 2, 5}) {
    const auto leading = HostView<const TokenId>(codes, 8).slice_cols(0, used);
    CHECK(ctx.download(mimi.encode(ctx, clip, used)) == ctx.download(leading));
  }
}

TEST_CASE_FIXTURE(Codec, "a refused or failed call leaves Mimi's states as they were") {
  auto ear = mimi.make_encoder_state(ctx);
  auto voice = mimi.make_decoder_state(ctx);
  mimi.encode(ctx, std::span(clip).first(5000), 8, ear);
  mimi.decode(ctx, codes_of(0, 2), 8, voice);
  std::vector<float> bad(4000);
  bad[3999] = NAN;
  check_error<InputError>([&] { mimi.encode(ctx, bad, 8, ear); }, {"sample 3999", "NaN"});
  check_error<InputError>([&] { mimi.encode(ctx, clip, 9, ear); }, {"9 codebooks", "1 to 8"});
  check_error<InputError>([&] { mimi.decode(ctx, std::vector<TokenId>{1, 32}, 2, voice); }, {"code 32", "0 to 31"});
  check_error<InputError>([&] { mimi.decode(ctx, std::vector<TokenId>{1, 2, 3}, 2, voice); }, {"multiple of 2"});
  const auto sabotaged = [&](const char* layer, auto call) {
    const Saboteur saboteur(ctx, layer);
    check_error<ResourceError>(call, {"sabotage"});
  };
  sabotaged("downsample.conv", [&] { mimi.encode(ctx, clip, 8, ear); });
  sabotaged("decoder", [&] { mimi.decode(ctx, codes, 8, voice); });
  CHECK(std::ranges::equal(ctx.download(mimi.encode(ctx, std::span(clip).subspan(5000), 8, ear)), codes_of(2, 68)));
  CHECK(error(mimi.decode(ctx, codes_of(2, 9), 8, voice), 2) < 2e-5);
  ear.reset();
  voice.reset();
  CHECK(std::ranges::equal(ctx.download(mimi.encode(ctx, samples_of(0, 9), 8, ear)), codes_of(0, 9)));
  CHECK(error(mimi.decode(ctx, codes_of(0, 9), 8, voice), 0) < 2e-5);
}

TEST_CASE("version 1 of the codes file still opens") {
  const auto config = read_config<MimiConfig>(fixture("cases/mimi"));
  const MimiCodes clip = MimiCodes::from(read_safetensors(fixture("codes-version-1.safetensors")), config, "fixture");
  CHECK(clip.codebooks == 2);
  CHECK(clip.samples == 4000);
  CHECK(clip.codes == std::vector<TokenId>{1, 31, 2, 0, 3, 7});
}

}  // namespace
}  // namespace lamina::test
