#pragma once

#include <string>
#include <vector>

#include <lamina/layers/attention.hpp>

namespace lamina {

/// WavLM's attention: each query scales a bias by distance with gate = a * (b * c - 1) + 2, where a and b are
/// sigmoids of the head's part of the input. Keys: Attention's, `gru_rel_pos_linear` (head_dim to 8, whose halves
/// sum to the arguments of a and b) and c as `gru_rel_pos_const` [1, heads, 1, 1].
template <Backend B, Projection<B> P = Linear<B>>
  requires Supports<B, op::MatMul, op::Activate, op::Gate, op::Affine>
class GatedBiasAttention {
 public:
  GatedBiasAttention(Scope<B> at, const AttentionOptions& o) : name_(at.name()), attention_(at.unnamed(), o) {
    if (o.width % o.heads != 0) throw ConfigError(o.heads, " heads do not divide the width ", o.width);
    const Index head_dim = o.width / o.heads;
    const WeightRef weight = at.require("gru_rel_pos_linear.weight", {2 * kSummed, head_dim});
    const WeightRef bias = at.require("gru_rel_pos_linear.bias", {2 * kSummed});
    const WeightRef constant = at.require("gru_rel_pos_const", {1, o.heads, 1, 1}, {.mean = 1.0F});
    gate_weights_ = at.build_table([&] {
      return StoredTensor({2 * o.heads, o.width}, folded(weight.read().floats(), o.heads, o.width, head_dim));
    });
    gate_bias_ = at.build_constant(2 * o.heads, [&] { return folded(bias.read().floats(), o.heads, 1, 0); });
    constant_ = at.build_constant(o.heads, [&] { return constant.read().floats(); });
  }

  CacheShape cache_shape() const { return attention_.cache_shape(); }

  /// `table` is a BucketBias's.
  Tensor<B> operator()(Context<B>& ctx, View<B> x, const CacheView<B>& cache, View<B> table) const {
    return ctx.observe(name_, [&] { return attention_(ctx, x, cache, {table, gate(ctx, x)}); });
  }

 private:
  static constexpr Index kSummed = 4;

  /// Sums each half of the 8 rows and repeats it for each head, `shift` columns further on: [2 * heads, cols].
  /// One product then gives a of all heads, followed by b.
  static std::vector<float> folded(const std::vector<float>& stored, Index heads, Index cols, Index shift) {
    const Index run = std::ssize(stored) / (2 * kSummed);
    std::vector<float> all(2 * heads * cols);
    for (Index head = 0; head < heads; ++head) {
      for (Index at = 0; at < std::ssize(stored); ++at) {
        all[(at / (kSummed * run) * heads + head) * cols + head * shift + at % run] += stored[at];
      }
    }
    return all;
  }

  /// [rows, heads]
  Tensor<B> gate(Context<B>& ctx, View<B> x) const {
    const Index heads = constant_.cols();
    const Tensor<B> both = ctx.tensor(x.rows(), 2 * heads);
    ctx(op::MatMul{}, both, x, gate_weights_, gate_bias_);
    Tensor<B> y = ctx.tensor(x.rows(), heads);
    ctx(op::Gate{Activation::sigmoid}, y, both.slice_cols(heads, heads), constant_.broadcast(x.rows()));
    ctx(op::Affine{.shift = -1.0F}, y, y);
    ctx(op::Gate{Activation::sigmoid}, y, both.slice_cols(0, heads), y);
    ctx(op::Affine{.shift = 2.0F}, y, y);
    return y;
  }

  std::string name_;
  Attention<B, P, NoPositions<B>> attention_;
  typename B::Matrix gate_weights_;
  Parameter<B> gate_bias_;
  Parameter<B> constant_;
};

}  // namespace lamina
