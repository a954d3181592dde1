#include <lamina/backends/cpu.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/feature_extractor.hpp>

#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

TEST_CASE("the feature extractor gives the same frames in chunks of any size") {
  Context<Cpu> ctx({Precision::exact, 1});
  Dice dice(2);
  for (int round = 0; round < 40; ++round) {
    CAPTURE(round);
    FeatureExtractorOptions options{.norm = dice.one_of({FeatureNorm::layer, FeatureNorm::group}), .bias = dice.coin()};
    options.stages.resize(dice.between(1, 4));
    for (auto& stage : options.stages) stage = {dice.between(8, 20), dice.between(2, 7), dice.between(1, 4)};
    const Index frames = dice.between(2, 60);
    const Tensor<Cpu> samples =
        ctx.upload(dice.values(options.samples_for(frames) + dice.between(0, options.hop() - 1)), 1);
    const Tensor<Cpu> whole = load<FeatureExtractor<Cpu>>(random_weights(), options)(ctx, samples);
    CHECK(whole.rows() == frames);
    CHECK(options.frames(options.samples_for(frames) - 1) == frames - 1);
    options.chunk_frames = dice.between(1, frames - 1);
    const auto chunked = load<FeatureExtractor<Cpu>>(random_weights(), options);
    CHECK(max_difference(chunked(ctx, samples).span(), whole.span()) < 1e-4);
    check_error<InputError>([&] { chunked(ctx, samples.slice_rows(0, options.samples_for(1) - 1)); },
                            {"at least " + std::to_string(options.samples_for(1))});
  }
}

}  // namespace
}  // namespace lamina::test
