#include <array>
#include <vector>

#include <lamina/backends/cpu.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/conv1d.hpp>
#include <lamina/layers/log_mel.hpp>
#include <lamina/layers/pooling.hpp>

#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

TEST_CASE("each sequence is pooled by itself") {
  Context<Cpu> ctx({.threads = 1});
  const Tensor<Cpu> x = ctx.upload(std::vector<float>{1, 8, 3, 7}, 1);
  const auto pooled = [&](Pooling pooling) {
    return ctx.download(pool_rows<Cpu>(ctx, x, std::array<Index, 2>{3, 1}, pooling));
  };
  CHECK(pooled(Pooling::first) == std::vector<float>{1, 7});
  CHECK(pooled(Pooling::last) == std::vector<float>{3, 7});
  CHECK(pooled(Pooling::mean) == std::vector<float>{4, 7});
  CHECK(pooled(Pooling::max) == std::vector<float>{8, 7});
  check_error<InputError>([&] { pool_rows<Cpu>(ctx, x, std::array<Index, 1>{3}, Pooling::mean); },
                          {"[4, 1]", "[3, 1]"});
}

TEST_CASE("rows get a length of 1, and zeros stay") {
  Context<Cpu> ctx({.threads = 1});
  const Tensor<Cpu> x = ctx.upload(std::vector<float>{3, -4, 0, 0, 3e-9F, 4e-9F}, 2);
  l2_normalize<Cpu>(ctx, x);
  CHECK(max_difference(x.span(), std::vector<float>{0.6F, -0.8F, 0, 0, 0.6F, 0.8F}) < 1e-6);
}

TEST_CASE("reflection mirrors an input without repeating its ends") {
  WeightSource source;
  source.tensors.emplace("weight", StoredTensor({1, 1, 3}, std::vector<float>{100, 10, 1}));
  const auto conv =
      load<Conv1d<Cpu>>(source, Conv1dOptions{1, 1, 3, 1, 2, 1, ConvPadding::symmetric, ConvFill::reflect});
  Context<Cpu> ctx({.threads = 1});
  const Tensor<Cpu> x = ctx.upload(std::vector<float>{1, 2, 3, 4}, 1);
  CHECK(ctx.download(conv(ctx, x)) == std::vector<float>{313, 224, 133, 242});
  check_error<InputError>([&] { conv(ctx, x.slice_rows(0, 2)); }, {"more than 2 rows"});
  const auto causal =
      load<Conv1d<Cpu>>(source, Conv1dOptions{1, 1, 3, 1, 1, 1, ConvPadding::causal, ConvFill::reflect});
  check_error<InputError>([&] { causal.make_state(); }, {"cannot stream"});
}

TEST_CASE("log-mel features refuse sizes and clips that give no frame") {
  check_error<InputError>([] { LogMel({}); }, {"0 bands"});
  const LogMel features({.bands = slaney_bands(4, 8000)});
  check_error<InputError>([&] { features(std::vector<float>(200)); }, {"200 samples", "201"});
  const HostTensor<> silence = features(std::vector<float>(480));
  CHECK(max_difference(silence.span(), std::vector(16, -10.0F)) < 1e-6);
}

}  // namespace
}  // namespace lamina::test
