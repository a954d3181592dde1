#pragma once

#include <array>
#include <bit>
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
  std::string sinks = {};  ///< Unless empty, [heads]: the score of one more key, whose value is 0.
};

/// The sizes, positions and keys of an Attention.
struct AttentionOptions {
  Index width = 0;
  Index heads = 0;
  Index kv_heads = 0;  ///< 0 for as many as `heads`.
  Index head_dim = 0;  ///< 0 for width / heads.
  bool input_bias = false;
  bool output_bias = false;
  std::optional<float> head_norm_eps;  ///< If set, each head's query and key pass a norm before their positions.
  Index window = 0;                    ///< A query sees this many positions, itself included; 0 for all.
  bool causal = true;
  RopeOptions rope;
  AttentionKeys keys;
  std::optional<bool> key_bias = std::nullopt;  ///< If set, these take the place of `input_bias` for one projection.
  std::optional<bool> value_bias = std::nullopt;
  Index value_dim = 0;             ///< Of a head's values; 0 for head_dim.
  bool norm_spans_heads = false;   ///< The norms of the queries and the keys take all heads at once.
  bool positioned = true;          ///< False leaves the position scheme out of this layer.
  float score_scale = 0.0F;        ///< Multiplies the scores; 0 for 1 / sqrt(head_dim).
  float score_cap = 0.0F;          ///< Unless 0, a score s becomes cap * tanh(s / cap).
  std::vector<float> slopes = {};  ///< Unless empty, a head's score loses its slope for each position of distance.

  CacheShape cache_shape() const {
    const Index size = head_dim != 0 || heads == 0 ? head_dim : width / heads;
    return {kv_heads != 0 ? kv_heads : heads,
            size,
            window,
            positioned ? rope.max_positions : 0,
            positioned ? rope.long_rope.short_capacity : 0,
            value_dim == size ? 0 : value_dim};
  }
};

/// AttentionOptions::slopes as ALiBi has them, which fall to 2^-`last_exponent`.
inline std::vector<float> alibi_slopes(Index heads, double last_exponent = 8.0) {
  detail::check_positive("ALiBi", {heads});
  const auto whole = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(heads)));
  std::vector<float> slopes(heads);
  for (Index head = 0; head < heads; ++head) {
    // The heads past a power of two fall between the first ones.
    const double place = head < whole ? static_cast<double>(head + 1) : static_cast<double>(head - whole) + 0.5;
    slopes[head] = static_cast<float>(std::exp2(-last_exponent * place / static_cast<double>(whole)));
  }
  return slopes;
}

/// Self-attention, multi-head or grouped-query, over each stream's cache.
template <Backend B, Projection<B> P = Linear<B>, PositionScheme<B> Positions = Rope<B>,
          Normalization<B> HeadNorm = RMSNorm<B>>
  requires Supports<B, op::Attend>
class Attention {
 public:
  using Options = AttentionOptions;

  Attention(Scope<B> at, const AttentionOptions& o)
      : name_(at.name()),
        shape_(checked_shape(at, o)),
        heads_(o.heads),
        inputs_(input_projections(at, o)),
        output_(at / o.keys.output, {heads_ * shape_.value_size(), o.width, o.output_bias}),
        attend_{score_scale(o), o.causal ? Sight::causal : Sight::all, o.score_cap},
        norm_spans_heads_(o.norm_spans_heads) {
    if (o.positioned) positions_.emplace(at, shape_.head_dim, unfolded_rope(o));
    if (!o.slopes.empty()) slopes_ = at.build_constant(heads_, [&] { return o.slopes; });
    if (!o.keys.sinks.empty()) sinks_ = at.vector(o.keys.sinks, heads_, {.deviation = 1.0F});
    if (!o.head_norm_eps) return;
    const auto over = [&](Index all) {
      return NormOptions{o.norm_spans_heads ? all : shape_.head_dim, *o.head_norm_eps};
    };
    query_norm_.emplace(at / o.keys.query_norm, over(query_width()));
    key_norm_.emplace(at / o.keys.key_norm, over(key_width()));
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
    if (!o.slopes.empty() && std::ssize(o.slopes) != o.heads)
      throw ConfigError(o.heads, " heads cannot have ", o.slopes.size(), " slopes");
    if (!o.slopes.empty() || !o.keys.sinks.empty()) detail::require_attention_variants<B>("a slope or a sink");
    if (!o.positioned && !Supports<B, op::CacheWrite>) throw ConfigError("no positions needs op::CacheWrite");
    return shape;
  }

  float score_scale(const AttentionOptions& o) const {
    const float gain = folded_factor(o) * folded_factor(o);
    return o.score_scale != 0.0F ? gain * o.score_scale : gain / std::sqrt(static_cast<float>(shape_.head_dim));
  }

  /// Where whole heads turn, RoPE's attention factor only scales the scores, and there it costs no operation.
  bool folds_factor(const AttentionOptions& o) const {
    return std::same_as<Positions, Rope<B>> && o.positioned &&
           (o.rope.rotated == 0 || o.rope.rotated == shape_.head_dim);
  }

  float folded_factor(const AttentionOptions& o) const {
    return folds_factor(o) ? static_cast<float>(o.rope.attention_factor) : 1.0F;
  }

  RopeOptions unfolded_rope(const AttentionOptions& o) const {
    RopeOptions rope = o.rope;
    if (folds_factor(o)) rope.attention_factor = 1.0;
    return rope;
  }

  Index query_width() const { return heads_ * shape_.head_dim; }
  Index key_width() const { return shape_.heads * shape_.head_dim; }
  Index value_width() const { return shape_.heads * shape_.value_size(); }

  std::vector<P> input_projections(const Scope<B>& at, const AttentionOptions& o) const {
    std::vector<P> inputs;
    const auto add = [&](const std::string& key, Index out, bool bias) {
      inputs.emplace_back(at / key, LinearOptions{o.width, out, bias});
    };
    const bool key_bias = o.key_bias.value_or(o.input_bias);
    const bool value_bias = o.value_bias.value_or(o.input_bias);
    if (o.keys.key.empty()) {
      if (key_bias != o.input_bias || value_bias != o.input_bias) throw ConfigError("one projection has one bias");
      add(o.keys.query, query_width() + key_width() + value_width(), o.input_bias);
      return inputs;
    }
    add(o.keys.query, query_width(), o.input_bias);
    add(o.keys.key, key_width(), key_bias);
    add(o.keys.value, value_width(), value_bias);
    return inputs;
  }

  Projected split(MutableView<B> all) const {
    return {all.slice_cols(0, query_width()), all.slice_cols(query_width(), key_width()),
            all.slice_cols(query_width() + key_width(), value_width())};
  }

  /// The result has the values of x in order, perhaps with a row for each head.
  Tensor<B> normalize(Context<B>& ctx, const HeadNorm& norm, View<B> x) const {
    if constexpr (!detail::StockRmsNorm<HeadNorm, B>) {
      if (!norm_spans_heads_) return norm(ctx, View<B>(ctx.copy(x).reshaped(shape_.head_dim)));
    }
    return norm(ctx, x);
  }

  void store(Context<B>& ctx, const Projected& parts, const CacheView<B>& cache) const {
    if (positions_) return void(positions_->store(ctx, cache, parts[0], parts[1], View<B>(parts[2])));
    if constexpr (Supports<B, op::CacheWrite>) ctx(op::CacheWrite{}, cache, parts[1], parts[2]);
  }

  Tensor<B> attend(Context<B>& ctx, View<B> queries, const CacheView<B>& cache, DistanceBias<B> bias) const {
    if (!slopes_.empty()) bias.slopes = slopes_;
    if (!sinks_.empty()) bias.sinks = sinks_;
    Tensor<B> mixed = ctx.tensor(queries.rows(), heads_ * shape_.value_size());
    ctx(attend_, mixed, queries, cache, bias);
    return mixed;
  }

  Tensor<B> mix(Context<B>& ctx, const Projected& parts, const CacheView<B>& cache, const DistanceBias<B>& bias) const {
    if (!query_norm_ || !key_norm_) {
      store(ctx, parts, cache);
      return attend(ctx, parts[0], cache, bias);
    }
    if constexpr (detail::FusingBackend<B> && std::same_as<Positions, Rope<B>> && detail::StockRmsNorm<HeadNorm, B>) {
      using Norm = detail::Fusion<HeadNorm>;
      if (positions_ && !norm_spans_heads_ && !ctx.observed()) {
        detail::Fusion<Positions>::store(ctx, *positions_, cache, parts[0], parts[1], parts[2],
                                         Norm::describe(*query_norm_), Norm::describe(*key_norm_));
        return attend(ctx, parts[0], cache, bias);
      }
    }
    const Tensor<B> queries = normalize(ctx, *query_norm_, parts[0]);
    const Tensor<B> keys = normalize(ctx, *key_norm_, parts[1]);
    store(ctx, {queries.reshaped(query_width()), keys.reshaped(key_width()), parts[2]}, cache);
    return attend(ctx, queries.reshaped(query_width()), cache, bias);
  }

  std::string name_;
  CacheShape shape_;
  Index heads_;
  std::vector<P> inputs_;
  P output_;
  op::Attend attend_;
  bool norm_spans_heads_;
  std::optional<Positions> positions_;
  std::optional<HeadNorm> query_norm_;
  std::optional<HeadNorm> key_norm_;
  Parameter<B> slopes_;
  Parameter<B> sinks_;
};

template <class B, detail::MappedProjection<B> P, class Positions, class HeadNorm>
struct detail::Fusion<Attention<B, P, Positions, HeadNorm>> {
  static constexpr bool kAdds = true;

  static bool add(Context<B>& ctx, const Attention<B, P, Positions, HeadNorm>& self, MutableView<B> x,
                  const InputNorm<B>& norm, const CacheView<B>& cache, const DistanceBias<B>& bias = {}) {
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
