#include <cmath>
#include <vector>

#include <lamina/backends/cpu.hpp>
#include <lamina/pipelines/codec.hpp>
#include <lamina/pipelines/codec_families.hpp>
#include <lamina/pipelines/mimi/codes_file.hpp>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace lamina::test::codec {
namespace {

const ContextOptions kExact{Precision::exact, 1};

TEST_CASE("a codec pipeline gives what Mimi does, from its own folder or Moshi's, whole or streamed") {
  for (const char* name : {"cases/mimi", "cases/moshi"}) {
    CodecPipeline codec(fixture(name), {.context = kExact});
    const auto mimi = load_mimi<Cpu>(fixture(name));
    Context<Cpu> ctx(kExact);
    const auto [rate, frame, codebooks, entries] = codec.format();
    CHECK((rate == 24000 && frame == 1920 && codebooks == mimi.config().codebooks() && entries == 32));
    const std::vector<float> clip = random_values(2 * frame + 7);
    const std::vector<TokenId> codes = ctx.download(mimi.encode(ctx, clip, 3));
    const std::vector<float> samples = ctx.download(mimi.decode(ctx, codes, 3));

    // A whole clip owes nothing to the streams before it.
    codec.push_samples(random_values(frame + 5, 1), 3);
    codec.push_codes(codes, 3);
    CHECK(codec.encode(clip, 3) == codes);
    CHECK(codec.decode(codes, 3) == samples);

    CHECK(codec.push_samples(std::span(clip).first(100), 3).empty());
    std::vector<TokenId> streamed = codec.push_samples(std::span(clip).subspan(100), 3);
    for (const TokenId code : codec.finish(3)) streamed.push_back(code);
    CHECK(streamed == codes);
    codec.reset();
    codec.push_codes(std::span(codes).first(3), 3);
    CHECK(max_difference(codec.push_codes(std::span(codes).subspan(3), 3), std::span(samples).subspan(frame)) < 1e-4);
  }
}

/// One sample a frame, whose code is its sign.
struct Signs : lamina::Codec {
  CodecFormat format() const override { return {8000, 1, 1, 2}; }
  std::vector<TokenId> encode(std::span<const float> samples, Index /*codebooks*/) override {
    std::vector<TokenId> codes;
    for (const float sample : samples) codes.push_back(sample > 0 ? 1 : 0);
    return codes;
  }
  std::vector<TokenId> finish(Index /*codebooks*/) override { return {}; }
  std::vector<float> decode(std::span<const TokenId> codes, Index /*codebooks*/) override {
    return {codes.begin(), codes.end()};
  }
  void reset_encoder() override {}
  void reset_decoder() override {}
};

TEST_CASE("a codec of one's own opens beside the stock ones, and never sees a bad argument") {
  const TempFolder folder;
  write_file(folder / "config.json", R"({"model_type": "signs"})");
  Families families = codec_families<Cpu>();
  check_error<ConfigError>([&] { CodecPipeline(families, folder.path()); }, {"signs", "mimi, moshi"});
  families.add(codec_family(Family("signs"), [](const auto&...) { return std::make_unique<Signs>(); }));
  CodecPipeline codec(families, folder.path());
  CHECK(codec.decode(codec.encode(std::vector{0.5F, -0.5F}, 1), 1) == std::vector{1.0F, 0.0F});
  check_error<InputError>([&] { codec.encode(std::vector{0.0F, NAN}, 1); }, {"sample 1", "NaN"});
  check_error<InputError>([&] { codec.push_samples(std::vector{0.0F}, 2); }, {"2 codebooks", "1 to 1"});
  check_error<InputError>([&] { codec.push_codes(std::vector{2}, 1); }, {"code 2", "0 to 1"});

  check_error<InputError>([] { codec_family(Family("signs"), {}); }, {"signs", "empty"});
  families.add(codec_family(Family("signs"), [](const auto&...) { return nullptr; }));
  check_error<InputError>([&] { CodecPipeline(families, folder.path()); }, {"signs opened nothing"});
}

TEST_CASE("a file of codes appears only once it is written") {
  const TempFolder folder;
  const auto config = read_config<MimiConfig>(fixture("cases/mimi"));
  const MimiCodes clip = MimiCodes{3, 2000, {1, 2, 3, 4, 5, 6}}.leading(2);
  check_error<InputError>([&] { clip.leading(3); }, {"3 codebooks"});
  check_error<FileError>([&] { MimiCodesWriter(folder / "absent/codes"); }, {"absent"});
  MimiCodesWriter writer(folder / "codes");
  CHECK(!std::filesystem::exists(folder / "codes"));
  writer.write(clip, config);
  const MimiCodes read = MimiCodes::from(read_safetensors(folder / "codes"), config, "codes");
  CHECK((read.codes == std::vector{1, 2, 4, 5} && read.samples == 2000));
  check_error<InputError>([&] { writer.write(clip, config); }, {"already"});
}

}  // namespace
}  // namespace lamina::test::codec
