#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

/// The weights that a linear has after loading in a format, [in, out].
std::vector<float> weights_as(WeightFormat format, const StoredTensor& dense) {
  const Index in = dense.shape()[1];
  std::vector<float> identity(in * in);
  for (Index at = 0; at < in; ++at) identity[at * in + at] = 1.0F;
  Context<Cpu> ctx({Precision::exact, 1});
  const auto layer =
      load<Linear<Cpu>>({.tensors = {{"weight", dense}}}, LinearOptions{in, dense.shape()[0]}, {.weights = format});
  return ctx.download(layer(ctx, ctx.upload(identity, in)));
}

struct Pair {
  Linear<Cpu> plain;
  Linear<Cpu> delicate;

  Pair(const Scope<Cpu>& at, const LinearOptions& options)
      : plain(at / "plain", options), delicate((at / "delicate").sensitive(), options) {}
};

}  // namespace

TEST_CASE("rounding errors are those of the bit width, at any shape") {
  for (const Shape& shape : {Shape{1, 1}, {3, 31}, {70, 161}, {64, 256}}) {
    const StoredTensor dense(shape, random_values(shape[0] * shape[1]));
    const std::vector<float> exact = weights_as(WeightFormat::stored, dense);
    // Within a step of a scale fitted to values below 1, or half a BF16 step.
    CHECK(max_difference(weights_as(WeightFormat::int8, dense), exact) <= 1.1 / 128);
    CHECK(max_difference(weights_as(WeightFormat::int4, dense), exact) <= 1.0 / 7);
    CHECK(max_difference(weights_as(WeightFormat::bf16, dense), exact) <= 0x1p-9);
  }
  const StoredTensor zeros({2, 40}, std::vector<float>(80));
  CHECK(weights_as(WeightFormat::int4, zeros) == std::vector<float>(80));
  for (const float bad : {HUGE_VALF, std::nanf(""), 1e30F}) {
    check_error<FileError>([&] { weights_as(WeightFormat::int4, StoredTensor({1, 2}, std::vector{1.0F, bad})); },
                           {"weight", "cannot quantise"});
  }
}

TEST_CASE("a model exempts layers, and the caller's rules come first") {
  const auto bits_a_weight = [](const LoadOptions& options) {
    const auto pair = load<Pair>(random_weights({.dtype = DType::f32}), LinearOptions{256, 128}, options);
    return std::pair(static_cast<double>(pair.plain.matrix().bytes()) / 4096,
                     static_cast<double>(pair.delicate.matrix().bytes()) / 4096);
  };
  CHECK(bits_a_weight({.weights = WeightFormat::int4}) == std::pair(4.5, 32.0));
  CHECK(bits_a_weight({WeightFormat::int4, {{"pl*", WeightFormat::int8}, {"*.weight", WeightFormat::bf16}}}) ==
        std::pair(8.5, 16.0));
  check_error<InputError>([&] { bits_a_weight({.weight_rules = {{"plain", WeightFormat::int8}}}); },
                          {"\"plain\" matches no matrix", "delicate.weight"});
}

}  // namespace lamina::test
