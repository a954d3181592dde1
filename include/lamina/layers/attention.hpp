#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <lamina/layers/linear.hpp>
#include <lamina/layers/rms_norm.hpp>
#include <lamina/layers/rope.hpp>

namespace lamina {

/// The names of an attention's parts under its prefix.
struct AttentionKeys {
  std::string query = "q_proj";
  std::string key = "k_proj";  ///< Empty if `query` holds all the queries, then the keys, then the values.
  std::string value = "v_proj";
  std::string output = "o_proj";
  std::string query_norm = "q_norm";
  std::string key_norm = "k_norm";
};

/// The sizes, positions and keys of an Attention.
struct AttentionOptions {
  Index width = 0;
  Index heads = 0;
  Index kv_heads = 0;  ///< 0 for as many as `heads`.
  Index head_dim = 0;  ///< 0 for width / heads.
  bool input_bias = false;
  bool output_bias = false;
  std::optional<float> head_norm_eps;  ///< If set, each head's query and key pass an RMSNorm before their positions.
  Index window = 0;                    ///< A query sees this many positions, itself included; 0 for all.
  bool causal = true;
  RopeOptions rope;
  AttentionKeys keys;

  CacheShape cache_shape() const {
    return {kv_heads != 0 ? kv_heads : heads, head_dim != 0 || heads == 0 ? head_dim : width / heads, window,
            rope.max_positions, rope.long_rope.short_capacity};
  }
};

/// Self-attention, multi-head or grouped-query, over each stream's cache.
template <Backend B, Projection<B> P = Linear<B>, PositionScheme<B> Positions = Rope<B>>
  requires Supports<B, op::Attend>
class Attention {
 public:
  Attention(Scope<B> at, const AttentionOptions& o)
      : name_(at.name()),
        shape_(checked_shape(at, o)),
        query_width_(o.heads * shape_.head_dim),
        inputs_(input_projections(at, o)),
        output_(at / o.keys.output, {query_width_, o.width, o.output_bias}),
        positions_(at, shape_.head_dim, unfolded_rope(o)),
        attend_{folded_factor(o) * folded_factor(o) / std::sqrt(static_cast<float>(shape_.head_dim)),
                o.causal ? Sight::causal : Sight::all} {
    if (!o.head_norm_eps) return;
    query_norm_.emplace(at / o.keys.query_norm, NormOptions{shape_.head_dim, *o.head_norm_eps});
    key_norm_.emplace(at / o.keys.key_norm, NormOptions{shape_.head_dim, *o.head_norm_eps});
  }

  CacheShape cache_shape() const { return shape_; }

  /// x holds the rows of the step that `cache` comes from.
  Tensor<B> operator()(Context<B>& ctx, View<B> x, const CacheView<B>& cache, const DistanceBias<B>& bias = {}) const {
    check(cache);
    return ctx.observe(name_, [&] {
      if (inputs_.size() == 3) {
        const auto [queries, keys, values] = project(ctx, x, inputs_[0], inputs_[1], inputs_[2]);
        return output_(ctx, mix(ctx, {queries, keys, values}, cache, bias));
      }
      return output_(ctx, mix(ctx, split(inputs_[0](ctx, x)), cache, bias));
    });
  }

 private:
  friend struct detail::Fusion<Attention>;

  /// The queries, the keys and the values.
  using Projected = std::array<MutableView<B>, 3>;

  void check(const CacheView<B>& cache) const {
    if (cache.shape != shape_) throw InputError(name_, ": the state was made for another model");
  }

  static CacheShape checked_shape(const Scope<B>& at, const AttentionOptions& o) {
    const CacheShape shape = o.cache_shape();
    detail::check_positive(at.prefix(), {o.width, o.heads, shape.heads, shape.head_dim});
    if (o.heads % shape.heads != 0)
      throw ConfigError(o.heads, " query heads cannot share ", shape.heads, " key heads evenly");
    return shape;
  }

  /// Where whole heads turn, RoPE's attention factor only scales the scores, and there it costs no operation.
  bool folds_factor(const AttentionOptions& o) const {
    return std::same_as<Positions, Rope<B>> && (o.rope.rotated == 0 || o.rope.rotated == shape_.head_dim);
  }

  float folded_factor(const AttentionOptions& o) const {
    return folds_factor(o) ? static_cast<float>(o.rope.attention_factor) : 1.0F;
  }

  RopeOptions unfolded_rope(const AttentionOptions& o) const {
    RopeOptions rope = o.rope;
    if (folds_factor(o)) rope.attention_factor = 1.0;
    return rope;
  }

  Index key_width() const { return shape_.heads * shape_.head_dim; }

  std::vector<P> input_projections(const Scope<B>& at, const AttentionOptions& o) const {
    std::vector<P> inputs;
    const auto add = [&](const std::string& key, Index out) {
      inputs.emplace_back(at / key, LinearOptions{o.width, out, o.input_bias});
    };
    add(o.keys.query, o.keys.key.empty() ? query_width_ + 2 * key_width() : query_width_);
    if (o.keys.key.empty()) return inputs;
    add(o.keys.key, key_width());
    add(o.keys.value, key_width());
    return inputs;
  }

  Projected split(MutableView<B> all) const {
    return {all.slice_cols(0, query_width_), all.slice_cols(query_width_, key_width()),
            all.slice_cols(query_width_ + key_width(), key_width())};
  }

  Tensor<B> mix(Context<B>& ctx, const Projected& parts, const CacheView<B>& cache, const DistanceBias<B>& bias) const {
    MutableView<B> queries = parts[0];
    MutableView<B> keys = parts[1];
    const View<B> values = parts[2];
    const auto attend = [&] {
      Tensor<B> mixed = ctx.tensor(queries.rows(), query_width_);
      ctx(attend_, mixed, queries, cache, bias);
      return mixed;
    };
    if constexpr (detail::FusingBackend<B> && std::same_as<Positions, Rope<B>>) {
      using Norm = detail::Fusion<RMSNorm<B>>;
      if (query_norm_ && !ctx.observed()) {
        detail::Fusion<Positions>::store(ctx, positions_, cache, queries, keys, values, Norm::describe(*query_norm_),
                                         Norm::describe(*key_norm_));
        return attend();
      }
    }
    Tensor<B> normed_queries;
    Tensor<B> normed_keys;
    if (query_norm_) {
      queries = normed_queries = (*query_norm_)(ctx, queries);
      keys = normed_keys = (*key_norm_)(ctx, keys);
    }
    positions_.store(ctx, cache, queries, keys, values);
    return attend();
  }

  std::string name_;
  CacheShape shape_;
  Index query_width_;
  std::vector<P> inputs_;
  P output_;
  Positions positions_;
  op::Attend attend_;
  std::optional<RMSNorm<B>> query_norm_;
  std::optional<RMSNorm<B>> key_norm_;
};

template <class B, detail::MappedProjection<B> P, class Positions>
struct detail::Fusion<Attention<B, P, Positions>> {
  static constexpr bool kAdds = true;

  static bool add(Context<B>& ctx, const Attention<B, P, Positions>& self, MutableView<B> x, const InputNorm<B>& norm,
                  const CacheView<B>& cache, const DistanceBias<B>& bias = {}) {
    self.check(cache);
    const std::size_t count = self.inputs_.size();
    std::array<Tensor<B>, 3> outputs;
    std::array<Product<B>, 3> products;
    for (std::size_t at = 0; at < count; ++at) {
      const AffineMap<B> input = Fusion<P>::map(ctx, self.inputs_[at]);
      if (!input) return false;
      outputs[at] = ctx.tensor(x.rows(), input.matrix->rows());
      products[at] = {outputs[at], input.matrix, input.bias};
    }
    const auto parts =
        count == 1 ? self.split(outputs[0]) : std::array{outputs[0].view(), outputs[1].view(), outputs[2].view()};
    const AffineMap<B> output = Fusion<P>::map(ctx, self.output_);
    if (!output) return false;
    ctx(NormedProducts{}, std::span(products).first(count), x, norm);
    ctx(op::MatMul{.accumulate = true}, x, self.mix(ctx, parts, cache, bias), *output.matrix, output.bias);
    return true;
  }
};

}  // namespace lamina
