#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "rig.hpp"

namespace lamina::test {

inline std::pair<std::vector<TokenId>, std::vector<float>> route_row(const op::Route& rule, Index chosen,
                                                                     const std::vector<float>& logits,
                                                                     const std::vector<float>& bias = {}) {
  Context<Tested> ctx;
  const auto ids = ctx.tensor<TokenId>(1, chosen);
  const Tensor<Tested> weights = ctx.tensor(1, chosen);
  ctx(rule, ids, weights, ctx.upload(logits, std::ssize(logits)), ctx.upload(bias, std::ssize(logits)));
  return {ctx.download(ids), ctx.download(weights)};
}

TEST_CASE("routing has known values") {
  const auto check = [](const auto& found, const std::vector<TokenId>& ids, const std::vector<float>& weights) {
    CHECK(found.first == ids);
    CHECK(max_difference(found.second, weights) < 1e-6);
  };
  const float three = std::log(3.0F);
  check(route_row({}, 2, {0, three, 0, three}), {1, 3}, {0.375F, 0.375F});
  check(route_row({.normalize = true, .scale = 7}, 3, {0, three, 0, three}), {1, 3, 0}, {3, 3, 1});
  // The bias sways the choice, and not the weight.
  check(route_row({RouteScore::sigmoid}, 1, {three, -three}, {0, 0.6F}), {1}, {0.25F});
  // The best expert's group is worth 0.99 + 0.01, and the other 0.75 + 0.5.
  check(route_row({RouteScore::sigmoid, false, 1, 2, 1}, 2, {5, -5, -5, 0, three, -9}), {4, 3}, {0.75F, 0.5F});

  const auto spoiled = route_row({RouteScore::sigmoid}, 1, {1, NAN, 2});
  CHECK(spoiled.first == std::vector<TokenId>{1});
  CHECK(std::isnan(spoiled.second[0]));
  check_error<InputError>([] { route_row({}, 3, {1, 2}); }, {"choose 3 among 2"});
  check_error<InputError>([] { route_row({.groups = 2}, 1, {1, 2, 3}); }, {"2 equal groups of 3"});
}

TEST_CASE("routing among many experts") {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const auto script = [&]<class B>(Rig<B>& rig) {
      const auto groups = rig.dice.template one_of<Index>({1, 4, 8});
      const Index experts = groups * rig.dice.template one_of<Index>({1, 3, 32, 70});
      const op::Route rule{seed % 2 == 0 ? RouteScore::softmax : RouteScore::sigmoid, rig.dice.coin(), 2.5F, groups,
                           rig.dice.between(1, groups)};
      const auto ids = rig.ctx.template tensor<TokenId>(5, std::min<Index>(8, experts / groups * rule.kept_groups));
      const MutableView<B> weights = rig.random(ids.rows(), ids.cols());
      const View<B> logits = rig.random(ids.rows(), experts, 3.0F);
      rig.ctx(rule, ids, weights, logits, rig.dice.coin() ? rig.random(1, experts, 0.1F) : MutableView<B>());
      std::vector<float> results = rig.contents();
      for (const TokenId id : rig.ctx.download(ids)) results.push_back(static_cast<float>(id));
      return results;
    };
    CHECK_MESSAGE(departure(seed, script) <= 2e-6, "seed ", seed);
  }
}

}  // namespace lamina::test
