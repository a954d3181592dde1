#pragma once

#include <vector>

#include "ops/table.hpp"

// The kernels on the tensor cores, at shapes that reach each size of block.
namespace lamina::test {

TEST_CASE("tensor cores multiply integer weights without loss, if BF16 holds the input") {
  std::uint64_t seed = 0;
  for (const Index rows : {2, 8, 9, 16, 17, 32, 33, 64}) {
    for (const int bits : {4, 8}) {
      // A deep matrix is split over blocks, and a tall one gives each block several tiles.
      for (const ProductShape shape : {ProductShape{rows, 4480, 33}, {rows, 200, 420}}) {
        const auto script = [&]<class B>(Rig<B>& rig) {
          CodeFormat format = awkward_codes(rig.dice, shape);
          format.bits = bits;
          RandomCodes codes(rig.dice, format);
          // BF16 must hold the input once it is scaled, too.
          for (float& scale : codes.column_scales) scale = std::ldexp(1.0F, std::ilogb(scale));
          const typename B::Matrix weights(codes.weights(), rig.threads);
          const auto x = rig.ctx.upload(dense_weights(rig.dice, rows, shape.in, DType::bf16).floats(), shape.in);
          rig.ctx(op::Affine{.scale = 8.0F}, x, x);
          const View<B> bias = rig.dice.coin() ? rig.random(1, shape.out) : MutableView<B>();
          const op::MatMul multiply{rig.dice.coin()};
          rig.ctx(multiply, rig.random(rows, shape.out), x, weights, bias);
          return rig.contents();
        };
        ++seed;
        CHECK_MESSAGE(departure(seed, script, Precision::fast) <= kExactTolerance, "seed ", seed);
      }
    }
  }
}

TEST_CASE("tensor cores round F32 weights only in fast precision, for many rows, and unless told to keep them") {
  const auto error = [](Precision precision, Index rows, bool keep) {
    const auto script = [&]<class B>(Rig<B>& rig) {
      const typename B::Matrix weights(dense_weights(rig.dice, 64, 256, DType::f32), rig.threads);
      const Tensor<B> y = rig.ctx.tensor(rows, 64);
      rig.ctx(op::MatMul{.keep_float32 = keep}, y, rig.ctx.upload(rig.dice.values(rows * 256), 256), weights,
              View<B>());
      return rig.ctx.download(y);
    };
    return departure(1, script, precision);
  };
  CHECK(error(Precision::exact, 256, false) <= kExactTolerance);
  CHECK(error(Precision::fast, 256, true) <= kExactTolerance);
  CHECK(error(Precision::fast, 1, false) <= kExactTolerance);
  const double rounded = error(Precision::fast, 256, false);
  CHECK(rounded > kExactTolerance);
  CHECK(rounded <= 6 * 0x1p-11);  // Six deviations of a sum near 1, whose terms are each rounded to 11 bits.
}

TEST_CASE("tensor cores attend in blocks of 16, 64 and 128 queries, with windows, caps and biases") {
  const Index many_heads = 2 * Context<Cuda>().backend().multiprocessors();
  std::uint64_t seed = 0;
  for (const Index dim : {64, 128}) {
    check_attention(++seed,
                    {.heads = 4, .shape = {2, dim, 70}, .steps = {{90, 1}, {1, 50}, {90, 2}, {3, 1}}, .cap = 2.0F});
    check_attention(++seed, {3, {1, dim - 2, 0}, {{70}}, Sight::all, 30, true, {}, 3.0F});
    check_attention(++seed, {.heads = many_heads, .shape = {2, dim, dim == 64 ? 9 : 0}, .steps = {{130}}});
  }
}

}  // namespace lamina::test
