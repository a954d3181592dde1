#include <cmath>

#include <lamina/backends/reference.hpp>
#include <lamina/layers/conv1d.hpp>
#include <lamina/layers/conv_transpose1d.hpp>

#include "support/layers.hpp"

namespace lamina::test {
namespace {

using Floats = std::vector<float>;

Floats plain_conv(const Conv1dOptions& o, const Floats& w, const Floats& bias, const Floats& x) {
  const Index rows = std::ssize(x) / o.in;
  const Index span = (o.kernel - 1) * o.dilation + 1;
  const bool symmetric = o.padding == ConvPadding::symmetric;
  const Index before = symmetric                          ? span / 2
                       : o.padding == ConvPadding::causal ? std::max<Index>(span - o.stride, 0)
                                                          : 0;
  const Index channels = o.in / o.groups;
  Floats y;
  for (Index start = -before; start + span <= rows + (symmetric ? (span - 1) / 2 : 0); start += o.stride) {
    for (Index out = 0; out < o.out; ++out) {
      double sum = o.bias ? bias[out] : 0.0;
      for (Index at = 0; at < channels * o.kernel; ++at) {
        const Index row = start + at % o.kernel * o.dilation;
        const Index nearest = std::clamp<Index>(row, 0, rows - 1);
        if (row != nearest && o.fill == ConvFill::zeros) continue;
        sum +=
            w[out * channels * o.kernel + at] * x[nearest * o.in + out / (o.out / o.groups) * channels + at / o.kernel];
      }
      y.push_back(static_cast<float>(sum));
    }
  }
  return y;
}

Floats plain_transposed(const ConvTranspose1dOptions& o, const Floats& w, const Floats& bias, const Floats& x) {
  const Index rows = std::ssize(x) / o.in;
  const Index outputs = o.out / o.groups;
  Floats y(((rows - 1) * o.stride + o.kernel) * o.out);
  for (Index at = 0; o.bias && at < std::ssize(y); ++at) y[at] = bias[at % o.out];
  for (Index at = 0; at < std::ssize(x); ++at) {
    const Index in = at % o.in;
    for (Index weight = 0; weight < outputs * o.kernel; ++weight) {
      const Index out = in / (o.in / o.groups) * outputs + weight / o.kernel;
      y[(at / o.in * o.stride + weight % o.kernel) * o.out + out] += w[in * outputs * o.kernel + weight] * x[at];
    }
  }
  if (o.padding == ConvPadding::none) return y;
  const auto first = y.begin() + (o.padding == ConvPadding::symmetric ? (o.kernel - o.stride + 1) / 2 * o.out : 0);
  return {first, first + rows * o.stride * o.out};
}

/// Three streams take random parts of the same input in shared steps, and are forked on the way.
template <class B>
void check_streams(Context<B>& ctx, const auto& conv, View<B> x, const Floats& want, Dice& dice) {
  std::vector<ConvState<B>> states(3, conv.make_state());
  conv(ctx, x, states[0]);
  states[0].reset();
  std::vector<Index> done(3);
  std::vector<Floats> got(3);
  while (std::ranges::min(done) < x.rows()) {
    states = std::vector(states);
    std::vector<Segment<ConvState<B>>> segments;
    std::vector<Index> outputs;
    Floats input;
    for (std::size_t at = 0; at < 3; ++at) {
      const Index rows = std::min(x.rows() - done[at], dice.between(0, dice.coin() ? 4 : x.rows()));
      extend(input, ctx.download(x.slice_rows(std::exchange(done[at], done[at] + rows), rows)));
      segments.push_back({&states[at], rows});
      outputs.push_back(conv.output_rows(states[at], rows));
    }
    const Tensor<B> y = conv.stage(ctx, ctx.upload(input, x.cols()), segments);
    for (Index at = 0, row = 0; at < 3; row += outputs[at++]) {
      states[at].advance();
      extend(got[at], ctx.download(y.slice_rows(row, outputs[at])));
    }
  }
  for (const Floats& stream : got) CHECK(max_difference(stream, want) < 2e-5);
}

/// Against `plain`, on random weights and an input that is a strided view.
template <class Conv, class B>
void check_conv(Context<B>& ctx, const auto& o, const Shape& shape, auto plain, bool streams, Dice& dice) {
  WeightSource source;
  const Floats w = add_random(source, "weight", shape, dice);
  const Floats bias = o.bias ? add_random(source, "bias", {o.out}, dice) : Floats();
  const auto conv = load<Conv>(source, o, {.threads = 1});
  const Index rows = dice.between(0, 19) == 0 ? 9000 : dice.between(1, 40);
  const Index cols = o.in + dice.between(0, 1);
  const Tensor<B> wide = ctx.upload(dice.values(rows * cols), cols);
  const View<B> x = wide.slice_cols(0, o.in);
  const Floats want = plain(o, w, bias, ctx.download(x));
  CHECK(conv.output_rows(rows) * o.out == std::ssize(want));
  CHECK(max_difference(ctx.download(conv(ctx, x)), want) < 2e-5);
  if (streams) return check_streams<B>(ctx, conv, x, want, dice);
  check_error<InputError>([&] { conv.make_state(); }, {"cannot stream"});
}

template <class Options>
Options random_options(Dice& dice) {
  const Index groups = dice.one_of<Index>({1, 1, 2, 5});
  const bool depthwise = dice.between(0, 2) == 0;
  return {.in = groups * (depthwise ? 1 : dice.between(1, 6)),
          .out = groups * (depthwise ? 1 : dice.between(1, 6)),
          .kernel = dice.between(1, 7),
          .stride = dice.between(1, 4),
          .groups = groups,
          .padding = dice.one_of({ConvPadding::none, ConvPadding::causal, ConvPadding::symmetric}),
          .bias = dice.coin()};
}

TEST_CASE_TEMPLATE("convolutions follow their formulas, whole and in any chunks", B, Cpu, Reference) {
  Context<B> ctx(kExact);
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    auto o = random_options<Conv1dOptions>(dice);
    o.dilation = dice.one_of<Index>({1, 1, 2, 3});
    o.fill = dice.one_of({ConvFill::zeros, ConvFill::replicate});
    check_conv<Conv1d<B>>(ctx, o, {o.out, o.in / o.groups, o.kernel}, plain_conv, o.padding != ConvPadding::symmetric,
                          dice);
    auto t = random_options<ConvTranspose1dOptions>(dice);
    t.kernel += t.stride - 1;
    check_conv<ConvTranspose1d<B>>(ctx, t, {t.in, t.out / t.groups, t.kernel}, plain_transposed,
                                   t.padding == ConvPadding::causal, dice);
  }
}

TEST_CASE("weight norm is folded in, per channel or per tap, in both spellings") {
  Context<Cpu> ctx(kExact);
  Dice dice(1);
  for (const bool per_tap : {false, true}) {
    for (const bool newer : {false, true}) {
      Conv1dOptions o{.in = 6, .out = 4, .kernel = 5, .groups = 2};
      o.weight_norm = per_tap ? WeightNorm::per_tap : WeightNorm::per_channel;
      WeightSource source;
      const Floats g = add_random(source, newer ? "parametrizations.weight.original0" : "weight_g",
                                  per_tap ? Shape{1, 1, 5} : Shape{4, 1, 1}, dice);
      Floats w = add_random(source, newer ? "parametrizations.weight.original1" : "weight_v", {4, 3, 5}, dice);
      const auto slice_of = [&](std::size_t at) { return per_tap ? at % 5 : at / 15; };
      Floats squares(g.size());
      for (std::size_t at = 0; at < w.size(); ++at) squares[slice_of(at)] += w[at] * w[at];
      for (std::size_t at = 0; at < w.size(); ++at) w[at] *= g[slice_of(at)] / std::sqrt(squares[slice_of(at)]);
      const Floats x = dice.values(60);
      const auto conv = load<Conv1d<Cpu>>(source, o);
      CHECK(max_difference(ctx.download(conv(ctx, ctx.upload(x, 6))), plain_conv(o, w, {}, x)) < 1e-5);
    }
  }
}

TEST_CASE("a convolution refuses bad sizes, inputs and states") {
  Context<Cpu> ctx(kExact);
  const auto make = [](const Conv1dOptions& o) { return load<Conv1d<Cpu>>(random_weights(), o); };
  check_error<InputError>([&] { make({.in = 4, .out = 6, .groups = 4}); }, {"4 groups"});
  check_error<InputError>([&] { make({.in = 4, .out = 6, .stride = 0}); }, {"positive"});
  const auto conv = make({.in = 4, .out = 6, .kernel = 3});
  ConvState<Cpu> foreign = make({.in = 4, .out = 6, .kernel = 2}).make_state();
  ConvState<Cpu> state = conv.make_state();
  const Tensor<Cpu> x = ctx.upload(Floats(8), 4);
  check_error<InputError>([&] { conv(ctx, x.reshaped(2)); }, {"2 channels"});
  check_error<InputError>([&] { conv(ctx, x, foreign); }, {"another convolution"});
  const std::vector<Segment<ConvState<Cpu>>> twice{{&state, 1}, {&state, 1}};
  check_error<InputError>([&] { conv.stage(ctx, x, twice); }, {"twice"});
  check_error<InputError>([&] { conv.stage(ctx, x, std::span(twice).first(1)); }, {"2 rows"});
}

}  // namespace
}  // namespace lamina::test
