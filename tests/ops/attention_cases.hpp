#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "attention.hpp"

namespace lamina::test {

inline void check_attention(std::uint64_t seed, const AttentionScript& script) {
  const auto run = [&](auto& rig) { return run_attention(rig, script); };
  CHECK_MESSAGE(departure(seed, run, Precision::exact) <= 1e-5, "seed ", seed);
  // A key that RoPE leaves on a rounding boundary may differ by one F16 step, 2^-10.
  CHECK_MESSAGE(departure(seed, run, Precision::fast) <= 2e-3, "seed ", seed);
}

TEST_CASE("attention has known values") {
  Context<Tested> ctx({Precision::exact});
  State<Tested> state(ctx, {{1, 1, 2}}, {.capacity = 3});
  const Batch<Tested> batch(ctx, state, 3);
  const auto column = [&](const std::vector<float>& values) { return ctx.upload(values, 1); };
  ctx(op::CacheWrite{}, batch.layer(0), column({0, 1, 0}), column({4, 8, 16}));
  const Tensor<Tested> y = ctx.tensor(3, 1);
  ctx(op::Attend{std::log(3.0F)}, y, column({5, 1, -1}), batch.layer(0), DistanceBias<Tested>{});
  CHECK(max_difference(ctx.download(y), std::vector<float>{4, 7, 14}) < 1e-5);
}

TEST_CASE("a cap bends the scaled products, and not the bias") {
  Context<Tested> ctx({Precision::exact});
  State<Tested> state(ctx, {{1, 1, 0}}, {.capacity = 2});
  const Batch<Tested> batch(ctx, state, 2);
  const auto column = [&](const std::vector<float>& values) { return ctx.upload(values, 1); };
  ctx(op::CacheWrite{}, batch.layer(0), column({0, 100}), column({0, 7}));
  const Tensor<Tested> y = ctx.tensor(2, 1);
  const Tensor<Tested> table = ctx.upload(std::vector{0.0F, std::log(2.0F), 0.0F}, 3);
  const auto attend = [&](float cap) {
    ctx(op::Attend{.cap = cap}, y, column({1, 1}), batch.layer(0), DistanceBias<Tested>{table});
  };
  attend(std::log(3.0F));
  CHECK(max_difference(ctx.download(y), std::vector<float>{0, 6}) < 1e-5);
  check_error<InputError>([&] { attend(-1.0F); }, {"cap", "-1"});
  check_attention(1, {.heads = 2, .shape = {1, 16, 20}, .steps = {{40}, {1}}, .reach = 3, .cap = 1.5F});
}

TEST_CASE("an F16 cache does not hide an infinity") {
  Context<Tested> ctx({Precision::fast});
  State<Tested> state(ctx, {{1, 1, 0}}, {.capacity = 1});
  const Batch<Tested> batch(ctx, state, 1);
  const Tensor<Tested> one = ctx.upload(std::vector{1.0F}, 1);
  const Tensor<Tested> y = ctx.tensor(1, 1);
  ctx(op::CacheWrite{}, batch.layer(0), one, ctx.upload(std::vector{HUGE_VALF}, 1));
  ctx(op::Attend{}, y, one, batch.layer(0), DistanceBias<Tested>{});
  CHECK(std::isnan(ctx.download(y)[0]));
}

TEST_CASE("an F16 cache clamps, and huge scores stay finite") {
  Context<Tested> ctx({Precision::fast});
  State<Tested> state(ctx, {{1, 1, 0}}, {.capacity = 2});
  const Batch<Tested> batch(ctx, state, 2);
  const Tensor<Tested> x = ctx.upload(std::vector{-1e6F, 1e6F}, 1);
  const Tensor<Tested> y = ctx.tensor(2, 1);
  ctx(op::CacheWrite{}, batch.layer(0), x, x);
  ctx(op::Attend{}, y, x, batch.layer(0), DistanceBias<Tested>{});
  CHECK(ctx.download(y) == std::vector{-65504.0F, 65504.0F});
}

/// A backend either refuses the format, or agrees with Reference.
template <Backend B>
void check_int8_cache() {
  const auto options = [](Precision precision, int threads) {
    return ContextOptions{precision, threads, CacheFormat::int8};
  };
  if constexpr (!detail::KeepsInt8Caches<B>) {
    check_error<InputError>([&] { Context<B> ctx(options(Precision::fast, 1)); }, {"int8 cache"});
  } else {
    Context<B> ctx(options(Precision::exact, 1));
    const auto recalled = [&](const std::vector<float>& values) {
      State<B> state(ctx, {{1, 3, 0}}, {.capacity = 1});
      const Batch<B> batch(ctx, state, 1);
      const Tensor<B> x = ctx.upload(values, 3);
      const Tensor<B> y = ctx.tensor(1, 3);
      ctx(op::CacheWrite{}, batch.layer(0), x, x);
      ctx(op::Attend{1e-3F}, y, x, batch.layer(0), DistanceBias<B>{});
      return ctx.download(y);
    };
    CHECK(max_difference(recalled({-254.0F, 4.9F, 0.9F}), std::vector<float>{-254, 4, 0}) < 1e-4);
    CHECK(recalled({0.0F, 0.0F, 0.0F}) == std::vector<float>(3));
    CHECK(std::isnan(recalled({1.0F, std::nanf(""), 1.0F})[0]));

    for (std::uint64_t seed = 0; seed < 24; ++seed) {
      Dice dice(seed);
      const CacheShape shape{dice.between(1, 3), dice.one_of<Index>({2, 6, 32, 40, 128}),
                             dice.one_of<Index>({0, 0, 1, 5, 33})};
      AttentionScript script{shape.heads * dice.one_of<Index>({1, 2, 7}), shape};
      script.reach = dice.one_of<Index>({0, 0, 4});
      for (int step = 0; step < 6; ++step)
        script.steps.push_back({dice.one_of<Index>({1, 1, 2, 13, 90}), dice.one_of<Index>({0, 1, 5})});
      const Precision precision = dice.coin() ? Precision::exact : Precision::fast;
      Rig<B> tested(options(precision, 3), seed);
      Rig<Reference> reference(options(precision, 1), seed);
      CHECK_MESSAGE(max_difference(run_attention(tested, script), run_attention(reference, script)) <= 1e-5, "seed ",
                    seed);
    }
  }
}

TEST_CASE("an int8 cache rounds each head of each position by itself") { check_int8_cache<Tested>(); }

TEST_CASE("RoPE turns the right pairs, and leaves the rest of a head") {
  Context<Tested> ctx;
  State<Tested> state(ctx, {}, {.capacity = 2});
  Batch<Tested>(ctx, state, 1).advance();
  const Batch<Tested> batch(ctx, state, 1);
  const Tensor<Tested> frequencies =
      ctx.upload(std::vector{std::numbers::pi_v<float> / 2, std::numbers::pi_v<float>}, 2);
  const auto turned = [&](RopePairs pairs) {
    const Tensor<Tested> x = ctx.upload(std::vector<float>{1, 2, 3, 4, 5}, 5);
    ctx(op::Rope{5, pairs}, x, frequencies, batch.table());
    return ctx.download(x);
  };
  CHECK(max_difference(turned(RopePairs::halves), std::vector<float>{-3, -2, 1, -4, 5}) < 1e-6);
  CHECK(max_difference(turned(RopePairs::adjacent), std::vector<float>{-2, 1, -3, -4, 5}) < 1e-6);
}

TEST_CASE("causal attention of several streams, with windows that wrap") {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    Dice dice(seed);
    const CacheShape shape{dice.between(1, 2), dice.one_of<Index>({2, 6, 32, 40, 64}),
                           dice.one_of<Index>({0, 0, 1, 5, 33})};
    AttentionScript script{shape.heads * dice.one_of<Index>({1, 2, 3, 7}), shape};
    if (dice.coin()) script.rope = dice.coin() ? RopePairs::halves : RopePairs::adjacent;
    for (int step = 0; step < 7; ++step)
      script.steps.push_back({dice.one_of<Index>({1, 1, 2, 13, 29}), dice.one_of<Index>({0, 1, 5})});
    check_attention(seed, script);
  }
}

TEST_CASE("attention over a long past and wide heads") {
  check_attention(1, {.heads = 2, .shape = {1, 16, 0}, .steps = {{300}, {1}, {3}}});
  check_attention(2, {.heads = 1, .shape = {1, 8, 200}, .steps = {{70}, {70}, {70}, {70}, {70}, {1}}});
  check_attention(3, {.heads = 16, .shape = {1, 128, 0}, .steps = {{9}, {1}}, .rope = RopePairs::halves});
  check_attention(4, {.heads = 2, .shape = {2, 300, 0}, .steps = {{9}, {1}}, .rope = RopePairs::adjacent});
}

TEST_CASE("bidirectional attention with a bias by distance") {
  for (const Index reach : {0, 1, 20, 200}) {
    check_attention(reach, {3, {3, 12, 0}, {{reach == 20 ? 141 : 37, 1}}, Sight::all, reach, reach > 1});
  }
  check_attention(5, {2, {1, 8, 0}, {{20}, {1}}, Sight::causal, 6, true});
}

TEST_CASE("slopes and a sink have known values") {
  Context<Tested> ctx({Precision::exact});
  State<Tested> state(ctx, {{1, 1}}, {.capacity = 2});
  const Batch<Tested> batch(ctx, state, 2);
  const auto column = [&](const std::vector<float>& values) { return ctx.upload(values, 1); };
  ctx(op::CacheWrite{}, batch.layer(0), column({0, 0}), column({6, 12}));
  const Tensor<Tested> y = ctx.tensor(2, 1);
  const Tensor<Tested> two = column({std::log(2.0F)});
  // A key weighs 1 at no distance and 1/2 one position away, and the sink 2.
  ctx(op::Attend{1.0F, Sight::all}, y, column({1, 1}), batch.layer(0),
      DistanceBias<Tested>{.slopes = two, .sinks = two});
  CHECK(max_difference(ctx.download(y), std::vector{12 / 3.5F, 15 / 3.5F}) < 1e-5);
}

TEST_CASE("attention with slopes and sinks, over few queries and many") {
  std::uint64_t seed = 0;
  for (const Index dim : {24, 128, 136}) {
    for (const Index window : {0, 70}) {
      const bool sloped = ++seed % 3 != 0;
      check_attention(seed, {.heads = 4,
                             .shape = {2, dim, window},
                             .steps = {{90, 1}, {110, 3}, {1, 1}},
                             .sloped = sloped,
                             .sinks = seed % 3 != 1});
    }
  }
}

TEST_CASE("attention whose values are of another size than its keys, or are its keys") {
  const std::vector<std::vector<Index>> steps{{37, 2}, {70, 0}, {1, 1}};
  check_attention(
      1,
      {.heads = 4, .shape = {.heads = 2, .head_dim = 40, .value_dim = 7}, .steps = steps, .rope = RopePairs::halves});
  check_attention(2,
                  {.heads = 2, .shape = {.heads = 2, .head_dim = 8, .window = 33, .value_dim = 132}, .steps = steps});
  check_attention(3, {.heads = 5,
                      .shape = {.heads = 1, .head_dim = 44, .keys_are_values = true},
                      .steps = steps,
                      .rope = RopePairs::adjacent});
  check_attention(
      4, {.heads = 4, .shape = {.heads = 2, .head_dim = 160, .window = 45, .keys_are_values = true}, .steps = steps});
}

TEST_CASE("the streams of a step attend to their own memories, wherever they are in their text") {
  Context<Tested> ctx({Precision::exact});
  const auto column = [&](const std::vector<float>& values) { return ctx.upload(values, 1); };
  State<Tested> first(ctx, {{.heads = 1, .head_dim = 1, .memory_rows = 256}}, {.capacity = 4});
  State<Tested> second = first;
  check_error<InputError>([&] { Batch<Tested>(ctx, first, 1).layer(0); }, {"no memory", "remember"});
  check_error<InputError>([&] { first.remember(ctx, 0, ctx.tensor(257, 1), ctx.tensor(257, 1)); }, {"257 rows", "256"});
  first.remember(ctx, 0, column(std::vector(256, 1.0F)), column(std::vector(256, 5.0F)));
  second.remember(ctx, 0, column({0, 0, 0}), column({1, 1, 1}));
  second.remember(ctx, 0, column({0, 0}), column({2, 4}));
  Batch<Tested>(ctx, second, 3).advance();
  State<Tested> fork = second;
  const std::vector<Segment<State<Tested>>> segments{{&first, 2}, {&fork, 1}};
  const Batch<Tested> batch(ctx, segments);
  const Tensor<Tested> y = ctx.tensor(3, 1);
  ctx(op::Attend{1.0F, Sight::memory}, y, column({1, 2, 3}), batch.layer(0), DistanceBias<Tested>{});
  CHECK(max_difference(ctx.download(y), std::vector<float>{5, 5, 3}) < 1e-5);

  const auto positions = ctx.tensor<TokenId>(3, 1);
  ctx(op::Positions{}, positions, batch.table());
  CHECK(ctx.download(positions) == std::vector<TokenId>{0, 1, 3});
}

TEST_CASE("attention over a memory") { check_attention(1, {4, {2, 16, 0}, {{150, 1}, {3, 2}, {1, 0}}, Sight::memory}); }

}  // namespace lamina::test
