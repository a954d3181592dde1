#include <cmath>
#include <vector>

#include <lamina/backends/cpu.hpp>
#include <lamina/backends/reference.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/cross_attention.hpp>

#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

/// A layer's weights, and its formula in plain loops.
struct CrossOracle {
  CrossAttentionOptions o;
  WeightSource source;
  Dice dice{7};

  explicit CrossOracle(const CrossAttentionOptions& options) : o(options) {
    const bool fused = o.keys.value.empty();
    add(o.keys.query, o.heads * o.head_dim, o.width, o.input_bias);
    add(o.keys.key, (fused ? 2 : 1) * o.kv_heads * o.head_dim, o.memory_width, o.input_bias);
    if (!fused) add(o.keys.value, o.kv_heads * o.head_dim, o.memory_width, o.input_bias);
    add(o.keys.output, o.width, o.heads * o.head_dim, o.output_bias);
  }

  void add(const std::string& name, Index out, Index in, bool bias) {
    source.tensors.emplace(name + ".weight", StoredTensor({out, in}, dice.values(out * in)));
    if (bias) source.tensors.emplace(name + ".bias", StoredTensor({out}, dice.values(out)));
  }

  std::vector<float> project(const std::string& name, std::span<const float> x) const {
    const std::vector<float> weight = source.tensors.at(name + ".weight").floats();
    std::vector<float> y(weight.size() / x.size());
    if (source.tensors.contains(name + ".bias")) y = source.tensors.at(name + ".bias").floats();
    for (std::size_t at = 0; at < weight.size(); ++at) y[at / x.size()] += weight[at] * x[at % x.size()];
    return y;
  }

  std::vector<float> operator()(HostView<const float> x, HostView<const float> memory) const {
    std::vector<std::vector<float>> pairs;  // Keys, then values.
    for (Index row = 0; row < memory.rows(); ++row) {
      pairs.push_back(project(o.keys.key, memory.row(row)));
      if (o.keys.value.empty()) continue;
      for (const float value : project(o.keys.value, memory.row(row))) pairs.back().push_back(value);
    }
    std::vector<float> result;
    for (Index row = 0; row < x.rows(); ++row) {
      const std::vector<float> query = project(o.keys.query, x.row(row));
      std::vector<float> mixed;
      for (Index head = 0; head < o.heads; ++head) {
        const Index key = head / (o.heads / o.kv_heads) * o.head_dim;
        std::vector<double> sums(o.head_dim);
        double total = 0.0;
        for (const std::vector<float>& pair : pairs) {
          double score = 0.0;
          for (Index at = 0; at < o.head_dim; ++at) score += query[head * o.head_dim + at] * pair[key + at];
          const double weight = std::exp(score / std::sqrt(o.head_dim));
          total += weight;
          for (Index at = 0; at < o.head_dim; ++at) sums[at] += weight * pair[pair.size() / 2 + key + at];
        }
        for (const double sum : sums) mixed.push_back(static_cast<float>(sum / total));
      }
      for (const float value : project(o.keys.output, mixed)) result.push_back(value);
    }
    return result;
  }
};

TEST_CASE_TEMPLATE("cross-attention follows its formula over any number of memory rows", B, Reference, Cpu) {
  const CrossAttentionOptions grouped{10, 6, 7, 2, 5, true, true};
  const CrossAttentionOptions fused{12, 3, 12, 3, 4, false, false, {"q", "kv", "", "o"}};
  Context<B> ctx({.precision = Precision::exact, .threads = 2});
  for (const CrossAttentionOptions& options : {grouped, fused}) {
    CrossOracle oracle(options);
    const auto layer = load<CrossAttention<B>>(oracle.source, options, {.threads = 1});
    for (const Index memory_rows : {1, 2, 33, 300}) {
      const std::vector<float> memory = oracle.dice.values(memory_rows * options.memory_width);
      State<B> remembered = layer.remember(ctx, ctx.upload(memory, options.memory_width));
      for (const Index rows : {70, 1, 5}) {
        CAPTURE(memory_rows);
        CAPTURE(rows);
        const std::vector<float> x = oracle.dice.values(rows * options.width);
        const std::vector<float> got = ctx.download(layer(ctx, ctx.upload(x, options.width), remembered));
        CHECK(max_difference(got, oracle({x, options.width}, {memory, options.memory_width})) < 1e-4);
      }
    }
  }
}

TEST_CASE("cross-attention refuses bad sizes and memories") {
  using Layer = CrossAttention<Cpu>;
  Context<Cpu> ctx({.threads = 1});
  const auto make = [](const CrossAttentionOptions& o) { return load<Layer>(random_weights(), o, {.threads = 1}); };
  const Layer layer = make({.width = 8, .heads = 2});
  const Tensor<Cpu> x = ctx.upload(random_values(16), 8);
  State<Cpu> foreign = make({.width = 8, .heads = 4}).remember(ctx, x);
  check_error<InputError>([&] { layer(ctx, x, foreign); }, {"another layer"});
  check_error<InputError>([&] { layer.remember(ctx, x.slice_rows(0, 0)); }, {"no rows"});
  check_error<InputError>([&] { layer.remember(ctx, x.slice_cols(0, 7)); }, {"[2, 7]"});
  check_error<InputError>([&] { make({.width = 8, .heads = 4, .kv_heads = 3}); }, {"heads", "3"});
  check_error<InputError>([&] { make({.width = 8}); }, {"positive"});
}

}  // namespace
}  // namespace lamina::test
