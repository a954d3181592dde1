#pragma once

#include <array>
#include <deque>
#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/core/batch.hpp>
#include <lamina/layers/residual_block.hpp>

#include "ops/table.hpp"

// The fused operations against their unfused forms, which Reference runs.
namespace lamina::test {

struct DerivedBackend : Cuda {};
static_assert(detail::FusingBackend<Cuda> && !detail::FusingBackend<DerivedBackend>);
static_assert(Implements<Cuda, detail::NormedProducts> && Implements<Cuda, detail::AddFeedForward> &&
              Implements<Cuda, detail::NormedRopeCacheWrite> && Implements<Cuda, detail::SumRows>);

/// Random operands, aligned as a model's are or else as the rig likes.
template <Backend B>
class FusedOperands {
 public:
  explicit FusedOperands(Rig<B>& rig)
      : rig_(rig), aligned_(rig.dice.between(0, 3) != 0), format_(rig.dice.between(0, 6)) {}

  MutableView<B> values(Index rows, Index cols, float scale = 1.0F) {
    const MutableView<B> anywhere = rig_.random(rows, cols, scale);
    return aligned_ ? copies_.emplace_back(rig_.ctx.copy(anywhere)).view() : anywhere;
  }

  /// Its outputs stay within [-1, 1], which the tolerances assume of a product's input.
  detail::InputNorm<B> norm(Index cols) {
    const bool centred = rig_.dice.coin();
    const View<B> weight = values(1, cols, 0.4F);
    return {weight, centred && rig_.dice.coin() ? values(1, cols, 0.1F) : MutableView<B>(), 0.01F, centred};
  }

  /// Most matrices of a case have one format.
  detail::AffineMap<B> map(Index in, Index out) {
    Dice& dice = rig_.dice;
    const Index format = dice.between(0, 9) == 0 ? dice.between(0, 6) : format_;
    if (format < 3) {
      matrices_.emplace_back(dense_weights(dice, out, in, std::array{DType::f32, DType::f16, DType::bf16}[format]),
                             rig_.threads);
    } else {
      const CodeFormat codes{out,
                             in,
                             std::array{3, 4, 4, 8}[format - 3],
                             format == 4 ? 32 : 128,
                             dice.coin(),
                             true,
                             dice.between(0, 7) == 0};
      matrices_.emplace_back(RandomCodes(dice, codes).weights(), rig_.threads);
    }
    return {&matrices_.back(), dice.coin() ? values(1, out, 0.3F) : MutableView<B>()};
  }

 private:
  Rig<B>& rig_;
  bool aligned_;
  Index format_;
  std::deque<Tensor<B>> copies_;
  std::deque<typename B::Matrix> matrices_;
};

inline Index fused_rows(Dice& dice) { return dice.one_of<Index>({1, 1, 1, 1, 3, 8, 20, 66}); }

TEST_CASE("fused: products of a normed input") {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const Precision precision = seed % 4 == 0 ? Precision::exact : Precision::fast;
    const auto script = []<class B>(Rig<B>& rig) {
      FusedOperands<B> make(rig);
      const Index rows = fused_rows(rig.dice);
      const auto in = rig.dice.template one_of<Index>({30, 128, 256, 332, rows == 1 ? 4480 : 384});
      const MutableView<B> x = make.values(rows, in, 5.0F);
      rig.ctx(op::Affine{.shift = 3.0F}, x, x);
      std::vector<Product<B>> products;
      for (Index count = rig.dice.between(1, 3); count > 0; --count) {
        const auto out = rig.dice.template one_of<Index>({5, 32, 70, in < 300 ? 300 : 1});
        const detail::AffineMap<B> map = make.map(in, out);
        products.push_back({rig.random(rows, out), map.matrix, map.bias});
      }
      rig.ctx(detail::NormedProducts{}, products, x, make.norm(in));
      return rig.contents();
    };
    CHECK_MESSAGE(departure(seed, script, precision) <= tolerance_of(precision), "seed ", seed);
  }
}

TEST_CASE("fused: a feed-forward with its norm and its residual") {
  for (std::uint64_t seed = 0; seed < 140; ++seed) {
    const Precision precision = seed % 4 == 0 ? Precision::exact : Precision::fast;
    const auto script = []<class B>(Rig<B>& rig) {
      FusedOperands<B> make(rig);
      const auto width = rig.dice.template one_of<Index>({30, 128, 256});
      const auto inner = rig.dice.template one_of<Index>({7, 64, 100, 320});
      const detail::AddFeedForward feed{rig.dice.one_of({Activation::silu, Activation::gelu, Activation::sigmoid}),
                                        rig.dice.between(0, 3) != 0};
      const bool apart = feed.gated && rig.dice.coin();
      const MutableView<B> x = make.values(fused_rows(rig.dice), width);
      const auto gate = apart ? make.map(width, inner) : detail::AffineMap<B>();
      const auto up = make.map(width, feed.gated && !apart ? 2 * inner : inner);
      const auto down = make.map(inner, width);
      rig.ctx(feed, x, make.norm(width), gate, up, down);
      return rig.ctx.download(x);
    };
    CHECK_MESSAGE(departure(seed, script, precision) <= tolerance_of(precision), "seed ", seed);
  }
}

TEST_CASE("fused: the norms of heads, RoPE and the cache write") {
  for (const Index dim : {6, 128, 170}) {
    for (const RopePairs pairs : {RopePairs::halves, RopePairs::adjacent}) {
      const auto script = [&]<class B>(Rig<B>& rig) {
        State<B> state(rig.ctx, {{2, dim, 0}}, {.capacity = 5});
        const Batch<B> batch(rig.ctx, state, 5);
        const MutableView<B> queries = rig.random(5, 4 * dim, 3.0F);
        const Tensor<B> keys = rig.ctx.copy(rig.random(5, 2 * dim, 0.5F));
        const std::array<View<B>, 4> rest{rig.random(5, 2 * dim), rig.random(1, dim / 3), rig.random(1, dim),
                                          rig.random(1, dim)};
        rig.ctx(detail::NormedRopeCacheWrite{{dim, pairs}, 0.01F}, batch.layer(0), queries, keys, rest[0], rest[1],
                rest[2], rest[3]);
        rig.ctx(op::Attend{0.3F}, rig.random(5, 4 * dim), queries, batch.layer(0), DistanceBias<B>());
        return rig.contents();
      };
      CHECK_MESSAGE(departure(dim, script) <= 1e-5, "heads of ", dim);
    }
  }
}

TEST_CASE("fused: a sum of rows from many tables, of mixed types, is the same to the bit") {
  for (const Index count : {1, 16, 35}) {
    const auto script = [&]<class B>(Rig<B>& rig) {
      std::vector<typename B::Matrix> tables;
      for (Index at = 0; at < count; ++at) {
        tables.emplace_back(dense_weights(rig.dice, 5 + at, 13, at == 20 ? DType::f32 : DType::bf16), rig.threads);
      }
      std::vector<TokenId> ids(3 * count);
      for (TokenId& id : ids) id = static_cast<TokenId>(rig.dice.between(0, 4));
      const auto lookup_of = [&](Index at) { return detail::Lookup{&tables[at], at}; };
      rig.ctx(detail::SumRows{count == 16}, rig.random(3, 13), lookup_of, rig.ctx.upload(ids, count));
      return rig.contents();
    };
    CHECK_MESSAGE(departure(count, script) == 0.0, count, " tables");
  }
}

/// Derives from a stock layer, and does something else.
template <class Stock, Backend B>
struct Doubled : Stock {
  using Stock::Stock;
  Tensor<B> operator()(Context<B>& ctx, View<B> x, const auto&... rest) const {
    Tensor<B> y = Stock::operator()(ctx, x, rest...);
    ctx(op::Affine{.scale = 2.0F}, y, y);
    return y;
  }
};

/// Takes for granted that separate projections give it contiguous tensors.
template <Backend B>
struct FlatPositions : NoPositions<B> {
  using NoPositions<B>::NoPositions;
  void store(Context<B>& ctx, const CacheView<B>& cache, MutableView<B> queries, MutableView<B> keys,
             View<B> values) const {
    ctx(op::Affine{.scale = 3.0F}, queries.reshaped(1), queries.reshaped(1));
    NoPositions<B>::store(ctx, cache, queries, keys, values);
  }
};

TEST_CASE("a block calls a user's parts as they are, also those that derive from a stock layer") {
  const auto script = []<class B>(Rig<B>& rig) {
    using Odd = Doubled<Linear<B>, B>;
    const MutableView<B> x = rig.random(2, 16);
    const auto run_block = [&]<class Block>() {
      const BlockOptions options{.attention = {.width = 16, .heads = 2}, .mlp = {16, 24}};
      const auto block = load<Block>(random_weights(), options, {.threads = 1});
      State<B> state(rig.ctx, {block.cache_shape()}, {.capacity = 2});
      block(rig.ctx, x, Batch<B>(rig.ctx, state, 2).layer(0));
    };
    run_block.template operator()<ResidualBlock<B, Attention<B>, Doubled<GatedMlp<B>, B>>>();
    run_block.template operator()<ResidualBlock<B, Doubled<Attention<B>, B>, GatedMlp<B>>>();
    run_block.template operator()<ResidualBlock<B, Attention<B, Linear<B>, FlatPositions<B>>>>();
    run_block.template operator()<ResidualBlock<B, Attention<B, Odd>, GatedMlp<B, Odd>>>();
    return rig.contents();
  };
  CHECK(departure(1, script) <= 1e-4);
}

}  // namespace lamina::test
