#pragma once

#include <cmath>
#include <limits>
#include <map>
#include <vector>

#include "rig.hpp"

namespace lamina::test {

/// The draws at `count` evenly spaced uniforms.
template <Backend B>
std::vector<TokenId> draws(Context<B>& ctx, const op::Sample& sample, const std::vector<float>& logits, Index count) {
  std::vector<float> uniforms(count);
  for (Index at = 0; at < count; ++at) uniforms[at] = (static_cast<float>(at) + 0.5F) / static_cast<float>(count);
  const auto ids = ctx.template tensor<TokenId>(count, 1);
  ctx(sample, ids, ctx.upload(logits, std::ssize(logits)).broadcast(count), ctx.upload(uniforms, 1));
  return ctx.download(ids);
}

TEST_CASE("arg-max takes the first of a tie and passes over NaN") {
  Context<Tested> ctx;
  const float nan = std::numeric_limits<float>::quiet_NaN();
  for (const Index cols : {1, 7, 8, 33, 5003}) {
    std::vector<float> values = random_values(4 * cols);
    for (float& value : values) value -= 2.0F;
    values[cols - 1] = values[cols + cols / 2] = values[2 * cols - 1] = -0.5F;
    std::fill(values.begin() + 2 * cols, values.end(), nan);
    values[2 * cols + cols / 3] = -7.0F;
    const auto ids = ctx.tensor<TokenId>(4, 1);
    ctx(op::ArgMax{}, ids, ctx.upload(values, cols));
    const auto last = static_cast<TokenId>(cols);
    CHECK(ctx.download(ids) == std::vector<TokenId>{last - 1, last / 2, last / 3, 0});
  }
}

TEST_CASE("draws follow the probabilities that each cut leaves") {
  Context<Tested> ctx;
  const auto counts = [&](const op::Sample& sample, Index count) {
    std::vector<float> logits{0.1F, 0.4F, 0.0F, 0.2F, 0.3F};
    for (float& logit : logits) logit = std::log(logit) + 5.0F;
    std::vector<int> times(logits.size());
    for (const TokenId id : draws(ctx, sample, logits, count)) ++times.at(id);
    return times;
  };
  CHECK(counts({}, 10) == std::vector{1, 4, 0, 2, 3});
  CHECK(counts({.temperature = 0.5F}, 30) == std::vector{1, 16, 0, 4, 9});
  CHECK(counts({.top_k = 2}, 7) == std::vector{0, 4, 0, 0, 3});
  CHECK(counts({.top_k = 99}, 10) == std::vector{1, 4, 0, 2, 3});
  CHECK(counts({.top_p = 0.75F}, 9) == std::vector{0, 4, 0, 2, 3});
  CHECK(counts({.top_p = 0.0F}, 3) == std::vector{0, 3, 0, 0, 0});
  CHECK(counts({.top_k = 3, .top_p = 0.75F}, 7) == std::vector{0, 4, 0, 0, 3});
  CHECK(counts({.min_p = 0.6F}, 7) == std::vector{0, 4, 0, 0, 3});
  CHECK(draws(ctx, {.top_k = 1}, {1, 0, 1}, 2) == std::vector<TokenId>{0, 2});
  CHECK(draws(ctx, {}, {std::nanf(""), 0, 0}, 2) == std::vector<TokenId>{1, 2});
  CHECK(draws(ctx, {}, {0, HUGE_VALF, 0}, 2) == std::vector<TokenId>{1, 1});
}

TEST_CASE("draws from a large vocabulary") {
  Context<Tested> ctx;
  Context<Reference> reference;
  std::vector<float> logits = random_values(3001, 4);
  for (float& logit : logits) logit = 12.0F * logit * logit * logit;
  for (const op::Sample& sample : {op::Sample{0.8F}, {0.7F, 250}, {1.0F, 0, 0.6F}, {1.3F, 64, 0.9F, 0.3F}}) {
    CHECK(draws(ctx, sample, logits, 11) == draws(reference, sample, logits, 11));
  }
}

TEST_CASE("a NaN anywhere in a row spoils its choice, and so does an infinity if asked") {
  Context<Tested> ctx;
  const auto checked = [&](op::RefuseNan op, Index at, float value) {
    std::vector<float> values = random_values(Index{2} * 601, 1);
    values[601 + at] = value;
    const Tensor<Tested, TokenId> ids = ctx.upload(std::vector<TokenId>{7, 8}, 1);
    ctx(op, ids, ctx.upload(values, 601));
    return ctx.download(ids);
  };
  const auto check_spoiled = [&](op::RefuseNan op, Index at, float value) {
    if constexpr (std::same_as<Tested::Memory, HostMemory>) {
      check_error<InputError>([&] { checked(op, at, value); }, {"NaN"});
    } else {
      CHECK(checked(op, at, value) == std::vector<TokenId>{7, -1});
    }
  };
  for (const Index at : {0, 255, 300, 600}) {
    CHECK(checked({}, at, -HUGE_VALF) == std::vector<TokenId>{7, 8});
    CHECK(checked({.or_infinity = true}, at, 3e38F) == std::vector<TokenId>{7, 8});
    check_spoiled({}, at, std::nanf(""));
    for (const float bad : {HUGE_VALF, -HUGE_VALF, std::nanf("")}) check_spoiled({.or_infinity = true}, at, bad);
  }
}

TEST_CASE("the penalty falls on marked logits, once") {
  Context<Tested> ctx;
  const Tensor<Tested> marks = ctx.upload(std::vector<float>(6), 3);
  const Tensor<Tested> logits = ctx.upload(std::vector<float>{4, -4, 4, 6, 6, -6}, 3);
  ctx(op::Mark{}, marks, ctx.upload(std::vector<TokenId>{0, 1, 1, 2, 3, -1}, 3));
  ctx(op::Penalize{2.0F}, logits, marks);
  CHECK(ctx.download(logits) == std::vector<float>{2, -8, 4, 6, 6, -12});
}

}  // namespace lamina::test
