#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <vector>

#include "ops/table.hpp"

// Arg-max and draws against Reference, on both sides of the widths at which the kernels change.
namespace lamina::test::choice {

enum class Logits { spread, peaked, tied, close, clustered, masked, infinite, hopeless };

inline std::vector<float> make_row(Dice& dice, Logits kind, Index cols) {
  std::vector<float> row = dice.values(cols);
  for (Index id = 0; id < cols; ++id) {
    float& x = row[id];
    if (kind == Logits::spread) x *= 6.0F;
    if (kind == Logits::peaked) x = 15.0F * std::pow(x, 21.0F);
    if (kind == Logits::tied) x = std::round(3.0F * x);
    if (kind == Logits::close) x = 5.0F + x / 8192.0F;  // Only the last byte or two tell these apart.
    if (kind == Logits::clustered) x += id >= cols - 40 ? -10.0F : -20.0F;
    if (kind == Logits::masked && id % 701 != 0) x = id % 2 == 0 ? -HUGE_VALF : std::nanf("");
    if (kind == Logits::infinite && id >= cols / 2 && id % 3 == 0) x = HUGE_VALF;
    if (kind == Logits::hopeless) x = -HUGE_VALF;
  }
  return row;
}

/// One row of each kind, with a stride that misaligns some of them. Arg-max follows the draws.
inline void check_choices(Index cols, const std::vector<Logits>& kinds, const std::vector<op::Sample>& samples) {
  const auto choose = [&]<class B>(Context<B>&& ctx, const op::Sample* sample, std::uint64_t seed) {
    Dice dice(seed);
    std::vector<float> logits, uniforms;
    for (const Logits kind : kinds) {
      std::ranges::copy(make_row(dice, kind, cols), std::back_inserter(logits));
      logits.push_back(99.0F);
      uniforms.push_back(dice.one_of({0.0F, std::abs(dice.values(1)[0]), std::abs(dice.values(1)[0])}));
    }
    const Tensor<B> x = ctx.upload(logits, cols + 1);
    const auto ids = ctx.template tensor<TokenId>(x.rows(), 1);
    if (sample == nullptr) ctx(op::ArgMax{}, ids, x.slice_cols(0, cols));
    if (sample != nullptr) ctx(*sample, ids, x.slice_cols(0, cols), ctx.upload(uniforms, 1));
    return ctx.download(ids);
  };
  for (std::size_t at = 0; at <= samples.size(); ++at) {
    const op::Sample* sample = at < samples.size() ? &samples[at] : nullptr;
    CHECK_MESSAGE(choose(Context<Cuda>(), sample, cols + at) == choose(Context<Reference>(), sample, cols + at), cols,
                  " ids, choice ", at);
  }
}

TEST_SUITE("choice") {
  TEST_CASE("every cut, on every kind of row, chooses as Reference does") {
    using enum Logits;
    for (const Index cols : {1, 9, 2048, 2051, 8192, 8193}) {
      check_choices(cols, {spread, peaked, tied, close, clustered, masked, infinite, hopeless},
                    {{0.9F},
                     {1.0F, 0, 1.0F, 0.2F},
                     {0.8F, 1},
                     {0.8F, 64},
                     {1.2F, 250, 0.9F},
                     {1.0F, 2000},
                     {0.7F, 0, 0.8F},
                     {1.0F, 0, 0.0F},
                     {1.5F, 0, 0.95F, 0.05F}});
    }
  }

  TEST_CASE("a vocabulary of published size") {
    check_choices(151'936, {Logits::peaked, Logits::clustered}, {{0.6F}, {0.6F, 20, 0.95F}, {0.8F, 0, 0.8F}});
  }
}

}  // namespace lamina::test::choice
