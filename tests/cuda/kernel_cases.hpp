#pragma once

#include <cmath>
#include <vector>

#include "ops/table.hpp"

// Shapes that reach the paths which the table's small ones do not.
namespace lamina::test {

inline void check_product(std::uint64_t seed, auto script) {
  for (const Precision precision : {Precision::exact, Precision::fast}) {
    CHECK_MESSAGE(departure(seed, script, precision) <= tolerance_of(precision), "seed ", seed);
  }
}

TEST_CASE("products whose threads each take several turns") {
  std::uint64_t seed = 0;
  for (const Index rows : {1, 6}) {
    for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
      check_product(++seed, [&](auto& rig) {
        return run_product(rig, {rows, 8324, 9}, dense_weights(rig.dice, 9, 8324, dtype));
      });
    }
    for (const int bits : {2, 3, 4, 8}) {
      for (const Index group : {32, 128}) {
        check_product(++seed, [&](auto& rig) {
          const CodeFormat format{33, 4480, bits, group, rig.dice.coin(), rig.dice.coin(), rig.dice.coin()};
          return run_product(rig, {rows, 4480, 33}, RandomCodes(rig.dice, format).weights());
        });
      }
    }
  }
}

TEST_CASE("products of one format and different heights share a launch") {
  for (const Index rows : {1, 5, 20}) {
    for (const bool dense : {false, true}) {
      check_product(rows, [&]<class B>(Rig<B>& rig) {
        std::deque<typename B::Matrix> matrices;
        std::vector<Product<B>> products;
        for (const Index out : {3, 70, 33, 8}) {
          if (dense) {
            matrices.emplace_back(dense_weights(rig.dice, out, 256, DType::bf16), rig.threads);
          } else {
            const CodeFormat format{out, 256, 4, out == 70 ? 32 : 128, out == 33};
            matrices.emplace_back(RandomCodes(rig.dice, format).weights(), rig.threads);
          }
          products.push_back({rig.random(rows, out), &matrices.back(), rig.random(1, out)});
        }
        rig.ctx(op::MatMulMany{}, products, rig.random(rows, 256));
        return rig.contents();
      });
    }
  }
}

TEST_CASE("inputs and weights that cuBLAS takes in several slabs") {
  const Index in = 8192 * Context<Cuda>().backend().multiprocessors();
  const Index tall = 129;  // A slab has at least 128 rows.
  for (const bool tall_input : {false, true}) {
    const Index rows = tall_input ? tall : 65;
    const Index out = tall_input ? 1 : tall;
    Context<Cuda> ctx;
    ThreadPool threads(2);
    // Output n reads just column n, and the row r holds r + c there: small integers, which BF16 holds.
    const auto fill = [](CodeTile& tile) {
      std::ranges::fill(tile.scales, 1.0F);
      for (Index lane = 0; lane < CodeTile::kOutputs; ++lane) {
        tile.codes[(tile.first_output + lane) * CodeTile::kOutputs + lane] = 1;
        if (tile.first_output != 0) std::fill_n(tile.codes.begin(), tile.first_output * CodeTile::kOutputs, 0);
      }
    };
    const Cuda::Matrix weights(GroupedWeights{out, 4, 1, std::vector<std::int32_t>(in), true, 0, fill}, threads);
    std::vector<float> ramp(in + rows);
    for (std::size_t at = 0; at < 256; ++at) ramp[at] = static_cast<float>(at);
    const Tensor<Cuda> windows = ctx.upload(ramp, 1);
    const Tensor<Cuda> y = ctx.tensor(rows, out);
    ctx(op::MatMul{}, y, View<Cuda>(windows.data(), rows, in, 1), weights, View<Cuda>());
    std::vector<float> expected(rows * out);
    for (Index at = 0; at < rows * out; ++at) expected[at] = ramp[at / out + at % out];
    CHECK(ctx.download(y) == expected);
  }
}

TEST_CASE("integer weights stay at their own width") {
  Rig<Cuda> rig({}, 0);
  for (const int bits : {2, 3, 4, 8}) {
    const Cuda::Matrix matrix(RandomCodes(rig.dice, {96, 512, bits, 128}).weights(), rig.threads);
    CHECK(matrix.bytes() == 96 * 512 * bits / 8 + 96 * 4 * 2);
  }
}

TEST_CASE("a NaN input, and an id outside a table, give NaN") {
  Rig<Cuda> rig({}, 0);
  std::vector<float> x(32, 1.0F);
  x[5] = std::nanf("");
  const Tensor<Cuda> y = rig.ctx.tensor(1, 1);
  const Cuda::Matrix codes(RandomCodes(rig.dice, {1, 32, 4, 32}).weights(), rig.threads);
  rig.ctx(op::MatMul{}, y, rig.ctx.upload(x, 32), codes, View<Cuda>());
  CHECK(std::isnan(rig.ctx.download(y)[0]));
  const Cuda::Matrix table(dense_weights(rig.dice, 2, 1, DType::f16), rig.threads);
  for (const TokenId id : {-1, 2}) {
    rig.ctx(op::Fill{}, y);
    rig.ctx(op::GatherRows{}, y, table, rig.ctx.upload(std::vector{id}, 1));
    CHECK(std::isnan(rig.ctx.download(y)[0]));
  }
}

TEST_CASE("norms wider than a block, and more rows than a grid") {
  const auto script = []<class B>(Rig<B>& rig) {
    for (const Index cols : {4100, 4101}) {
      const auto tensor = [&](Index rows) { return rig.ctx.upload(rig.dice.values(rows * cols), cols); };
      const Tensor<B> x = tensor(2);
      const Tensor<B> y = tensor(2);
      const Tensor<B> weight = tensor(1);
      rig.ctx(op::AddRmsNorm{}, y, x, tensor(2), weight);
      rig.ctx(op::LayerNorm{}, x, x, weight, tensor(1));
      rig.ctx(op::Gate{}, rig.random(2, cols), x, y);
    }
    return rig.contents();
  };
  CHECK(departure(1, script) <= 1e-5);

  Context<Cuda> ctx;
  const Tensor<Cuda> tall = ctx.tensor(65537, 520);
  ctx(op::Fill{3.0F}, tall.slice_cols(0, 516));
  CHECK(ctx.download(tall.slice_rows(65536, 1).slice_cols(0, 516)) == std::vector(516, 3.0F));
}

TEST_CASE("attention whose splits hold several tiles, or none") {
  check_attention(1, {.heads = 2, .shape = {1, 72, 0}, .steps = {{1}, {40}, {500}, {1}, {60}}});
  check_attention(2, {.heads = 8, .shape = {1, 160, 0}, .steps = {{70, 3}, {1, 1}}, .rope = RopePairs::halves});
  check_attention(3, {1, {1, 8, 0}, {{2200}, {1}}, Sight::memory});
}

TEST_CASE("draws with every thread of a block, ties, and more kept ids than threads") {
  Context<Cuda> ctx;
  Context<Reference> reference;
  std::vector<float> logits = random_values(9001, 5);
  for (float& logit : logits) logit = std::round(40.0F * logit * logit * logit) / 4.0F;
  for (const op::Sample& sample : {op::Sample{1.0F, 50}, {2.0F, 1500, 0.95F}, {0.6F, 0, 0.9F}}) {
    CHECK(draws(ctx, sample, logits, 3) == draws(reference, sample, logits, 3));
  }
}

}  // namespace lamina::test
