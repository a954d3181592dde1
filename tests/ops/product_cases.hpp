#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "products.hpp"

namespace lamina::test {

/// Rounding an input in [-1, 1] to 8 bits leaves an error of deviation 2 / 127 / sqrt(12) at most, a row of the test
/// weights has a norm of 1.2 at most, and the checks allow for six deviations. 16-bit inputs are well within that.
inline constexpr double kFastTolerance = 6 * 1.2 * 2 / 127 / 3.46;
inline constexpr double kExactTolerance = 2e-5;

inline double tolerance_of(Precision precision) {
  return precision == Precision::exact ? kExactTolerance : kFastTolerance;
}

inline ProductShape awkward_product(Dice& dice) {
  return {dice.one_of<Index>({0, 1, 1, 1, 2, 3, 4, 5, 8, 9, 13, 17, 37}),
          dice.one_of<Index>({1, 7, 32, 64, 96, 129, 256, 331, 640}), dice.one_of<Index>({1, 5, 16, 31, 64, 67, 131})};
}

inline CodeFormat awkward_codes(Dice& dice, ProductShape shape) {
  CodeFormat format{shape.out,
                    shape.in,
                    dice.one_of({2, 3, 4, 4, 8, 8}),
                    dice.one_of<Index>({16, 32, 32, 48, 64, 128, shape.in}),
                    dice.coin(),
                    dice.coin(),
                    dice.between(0, 3) == 0,
                    dice.between(0, 7) == 0};
  format.column_scales = format.half_scales && dice.coin();
  format.words = dice.coin();
  return format;
}

TEST_CASE("a product has known values") {
  Rig<Tested> rig({Precision::exact}, 0);
  const Tested::Matrix weights(StoredTensor({2, 3}, std::vector<float>{1, 2, 3, 4, 5, 6}), rig.threads);
  const Tensor<Tested> y = rig.ctx.upload(std::vector<float>{100, 200}, 2);
  rig.ctx(op::MatMul{.accumulate = true}, y, rig.ctx.upload(std::vector<float>{1, 0, -2}, 3), weights,
          rig.ctx.upload(std::vector<float>{0.5F, 0.25F}, 2));
  CHECK(rig.ctx.download(y) == std::vector<float>{95.5F, 192.25F});
  check_error<InputError>([&] { rig.ctx(op::MatMul{}, y, y, weights, View<Tested>()); }, {"input", "[1, 2]", "[1, 3]"});
}

TEST_CASE("dense products") {
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    const Precision precision = seed % 4 == 0 ? Precision::fast : Precision::exact;
    const auto script = [](auto& rig) {
      const ProductShape shape = awkward_product(rig.dice);
      return run_product(
          rig, shape,
          dense_weights(rig.dice, shape.out, shape.in, rig.dice.one_of({DType::f32, DType::f16, DType::bf16})));
    };
    CHECK_MESSAGE(departure(seed, script, precision) <= tolerance_of(precision), "seed ", seed);
  }
}

TEST_CASE("integer products") {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const Precision precision = seed % 3 == 0 ? Precision::exact : Precision::fast;
    const auto script = [](auto& rig) {
      const ProductShape shape = awkward_product(rig.dice);
      return run_product(rig, shape, RandomCodes(rig.dice, awkward_codes(rig.dice, shape)).weights());
    };
    CHECK_MESSAGE(departure(seed, script, precision) <= tolerance_of(precision), "seed ", seed);
  }
}

TEST_CASE("products of many rows") {
  for (const ProductShape shape : {ProductShape{261, 300, 101}, {4200, 9, 3}, {270, 2100, 7}}) {
    for (const Precision precision : {Precision::exact, Precision::fast}) {
      const auto dense = [&](auto& rig) {
        return run_product(rig, shape, dense_weights(rig.dice, shape.out, shape.in, DType::bf16));
      };
      const auto codes = [&](auto& rig) {
        return run_product(rig, shape, RandomCodes(rig.dice, {shape.out, shape.in, 4, 96}).weights());
      };
      const auto balanced = [&](auto& rig) {
        const CodeFormat format{shape.out, shape.in, 4, 32, false, true, false, false, true, true};
        return run_product(rig, shape, RandomCodes(rig.dice, format).weights());
      };
      CHECK(departure(1, dense, precision) <= tolerance_of(precision));
      CHECK(departure(2, codes, precision) <= tolerance_of(precision));
      CHECK(departure(3, balanced, precision) <= tolerance_of(precision));
    }
  }
}

TEST_CASE("inputs that BF16 can hold meet BF16 weights without loss, also in fast precision") {
  for (const Index in : {2, 30, 34, 131, 550, 1090}) {
    const auto script = [in]<class B>(Rig<B>& rig) {
      const Index rows = rig.dice.between(25, 70);
      const Index out = rig.dice.between(1, 110);
      const typename B::Matrix weights(dense_weights(rig.dice, out, in, DType::bf16), rig.threads);
      const auto x = rig.ctx.upload(dense_weights(rig.dice, rows, in, DType::bf16).floats(), in);
      rig.ctx(op::MatMul{}, rig.random(rows, out), x, weights, View<B>());
      return rig.contents();
    };
    CHECK_MESSAGE(departure(in, script, Precision::fast) <= kExactTolerance, "columns ", in);
  }
}

TEST_CASE("products of many rows of every width of code, and with more outputs than a task takes") {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    const auto script = [seed](auto& rig) {
      const ProductShape shape{rig.dice.between(32, 70), rig.dice.between(1, seed < 2 ? 70 : 700),
                               seed < 2 ? 1100 : rig.dice.between(1, 70)};
      return run_product(rig, shape, RandomCodes(rig.dice, awkward_codes(rig.dice, shape)).weights());
    };
    CHECK_MESSAGE(departure(seed, script, Precision::fast) <= kFastTolerance, "seed ", seed);
  }
}

TEST_CASE("packing keeps every weight") {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Rig<Tested> rig({Precision::exact}, seed);
    const Index in = rig.dice.between(1, 100);
    const RandomCodes codes(rig.dice, awkward_codes(rig.dice, {in, in, rig.dice.between(1, 80)}));
    std::vector<float> identity(in * in);
    std::vector<float> expected;
    for (Index col = 0; col < in; ++col) {
      identity[col * in + col] = 1.0F;
      for (Index row = 0; row < codes.format.rows; ++row) expected.push_back(codes.at(row, col));
    }
    const Tensor<Tested> y = rig.ctx.tensor(in, codes.format.rows);
    rig.ctx(op::MatMul{}, y, rig.ctx.upload(identity, in), Tested::Matrix(codes.weights(), rig.threads),
            View<Tested>());
    CHECK_MESSAGE(max_difference(rig.ctx.download(y), expected) == 0.0, "seed ", seed);
  }
}

TEST_CASE("extreme codes and inputs do not saturate") {
  for (const int bits : {2, 3, 4, 8}) {
    for (const Index rows : {1, 2, 5, 20, 40}) {
      for (const float input : {1.0F, -1.0F}) {
        Rig<Tested> rig({Precision::fast}, 0);
        RandomCodes codes(rig.dice, {2, 256, bits, 128, true});
        const auto top = static_cast<std::uint8_t>((1 << bits) - 1);
        for (std::size_t at = 0; at < codes.codes.size(); ++at) codes.codes[at] = at % 2 == 0 ? top : 0;
        codes.zeros = {0, top, 0, top};
        codes.scales.assign(4, 1.0F / 256);
        const Tensor<Tested> y = rig.ctx.tensor(rows, 2);
        rig.ctx(op::MatMul{}, y, rig.ctx.upload(std::vector(rows * 256, input), 256),
                Tested::Matrix(codes.weights(), rig.threads), View<Tested>());
        const float sum = input * static_cast<float>(top);
        CHECK(max_difference(rig.ctx.download(y.slice_rows(rows - 1, 1)), std::vector{sum, -sum}) <= 0.01 * top);
      }
    }
  }
}

TEST_CASE("inputs of any signs do not overflow the sums of extreme 8-bit codes") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Rig<Tested> rig({Precision::fast}, seed);
    const auto rows = rig.dice.one_of<Index>({1, 4, 30});
    const Index period = Index{1} << seed % 6;
    std::vector<float> x;
    for (Index at = 0; at < rows * 64; ++at)
      x.push_back(rig.dice.between(0, 9) == 0 ? 0.0F : at / period % 2 == 0 ? 1.0F : -1.0F);
    // The first output follows the signs of the input, the second opposes them, and the others are constant.
    RandomCodes codes(rig.dice, {4, 64, 8, 32});
    for (Index col = 0; col < 64; ++col) {
      const std::uint8_t follow = col / period % 2 == 0 ? 255 : 0;
      std::ranges::copy(std::array<std::uint8_t, 4>{follow, static_cast<std::uint8_t>(~follow), 0, 255},
                        &codes.codes[4 * col]);
    }
    codes.scales.assign(8, 1.0F / 8192);
    std::vector<float> expected(rows * 4);
    for (Index at = 0; at < rows * 4 * 64; ++at)
      expected[at / 64] += x[at / 256 * 64 + at % 64] * codes.at(at / 64 % 4, at % 64);
    const Tensor<Tested> y = rig.ctx.tensor(rows, 4);
    rig.ctx(op::MatMul{}, y, rig.ctx.upload(x, 64), Tested::Matrix(codes.weights(), rig.threads), View<Tested>());
    // Half a step of an input rounded to 5 bits; one overflow would be a quarter or more.
    CHECK_MESSAGE(max_difference(rig.ctx.download(y), expected) <= 1.0 / 62, "seed ", seed);
  }
}

TEST_CASE("several products of one input, in any mix of formats") {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const Precision precision = seed % 2 == 0 ? Precision::exact : Precision::fast;
    const auto script = []<class B>(Rig<B>& rig) {
      ProductShape shape = awkward_product(rig.dice);
      const Index integer_ones = rig.dice.template one_of<Index>({0, 1, 3, 3});
      std::array<typename B::Matrix, 3> matrices;
      std::array<Product<B>, 3> products;
      for (Index at = 0; at < 3; ++at) {
        shape.out = rig.dice.between(1, 70);
        matrices[at] =
            at < integer_ones
                ? typename B::Matrix(RandomCodes(rig.dice, awkward_codes(rig.dice, shape)).weights(), rig.threads)
                : typename B::Matrix(dense_weights(rig.dice, shape.out, shape.in, at == 1 ? DType::f16 : DType::bf16),
                                     rig.threads);
        products[at] = {rig.random(shape.rows, shape.out), &matrices[at],
                        at == 1 ? rig.random(1, shape.out) : MutableView<B>()};
      }
      rig.ctx(op::MatMulMany{}, products, rig.random(shape.rows, shape.in));
      return rig.contents();
    };
    CHECK_MESSAGE(departure(seed, script, precision) <= tolerance_of(precision), "seed ", seed);
  }
}

TEST_CASE("gathering rows") {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    for (const Index cols : {1, 13, 64, 301}) {
      Rig<Tested> rig({}, cols);
      const StoredTensor stored = dense_weights(rig.dice, 9, cols, dtype);
      const Tested::Matrix table(stored, rig.threads);
      const auto ids = rig.ctx.upload(std::vector<TokenId>{6, -1, 0, -1, 6, -1}, 2);
      const MutableView<Tested> y = rig.random(3, cols);
      rig.ctx(op::GatherRows{}, y, table, ids.slice_cols(0, 1));
      rig.ctx(op::GatherRows{.accumulate = true, .offset = 2}, y, table, ids.slice_cols(0, 1));
      const std::vector<float> values = stored.floats();
      std::vector<float> expected;
      for (const Index id : {6, 0, 6}) {
        for (Index col = 0; col < cols; ++col)
          expected.push_back(values[id * cols + col] + values[(id + 2) * cols + col]);
      }
      CHECK(rig.ctx.download(y) == expected);
    }
  }
}

}  // namespace lamina::test
