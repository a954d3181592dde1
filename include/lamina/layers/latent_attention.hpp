#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include <lamina/checkpoint/detail/dense_weights.hpp>
#include <lamina/layers/linear.hpp>
#include <lamina/layers/rms_norm.hpp>
#include <lamina/layers/rope.hpp>

namespace lamina {

/// The names of a latent attention's parts under its prefix.
struct LatentAttentionKeys {
  std::string query = "q_proj";  ///< Without a query rank; with one, the next three.
  std::string query_down = "q_a_proj";
  std::string query_norm = "q_a_layernorm";
  std::string query_up = "q_b_proj";
  std::string latent = "kv_a_proj_with_mqa";
  std::string latent_norm = "kv_a_layernorm";
  std::string expand = "kv_b_proj";
  std::string output = "o_proj";
};

/// The sizes, positions and keys of a LatentAttention.
struct LatentAttentionOptions {
  Index width = 0;
  Index heads = 0;
  Index query_rank = 0;  ///< 0 for one projection.
  Index latent = 0;
  Index plain_dim = 0;   ///< The channels of a query or key that come from the latent, and have no position.
  Index rotary_dim = 0;  ///< Those that follow them, and turn. All heads share these of a key.
  Index value_dim = 0;
  bool bias = false;  ///< On the projections from and to `width`, other than `query`.
  float norm_eps = 1e-6F;
  float score_scale = 0.0F;  ///< 0 for 1 / sqrt(plain_dim + rotary_dim).
  RopeOptions rope = {};
  LatentAttentionKeys keys = {};

  CacheShape cache_shape() const {
    return {1, rotary_dim + latent, 0, rope.max_positions, rope.long_rope.short_capacity, 0, true};
  }
};

/// DeepSeek's multi-head latent attention. A position caches only its rotary key and its latent. The projection that
/// would expand them is applied to the queries and to the result instead, and is held in float32.
template <Backend B, Projection<B> P = Linear<B>, Normalization<B> Norm = RMSNorm<B>>
  requires Supports<B, op::Attend, op::MatMul, op::Copy>
class LatentAttention {
 public:
  using Options = LatentAttentionOptions;

  LatentAttention(Scope<B> at, const Options& o)
      : name_(at.name()),
        o_(checked(at, o)),
        query_(at / (o.query_rank == 0 ? o.keys.query : o.keys.query_up),
               {o.query_rank == 0 ? o.width : o.query_rank, o.heads * (o.plain_dim + o.rotary_dim)}),
        latent_(at / o.keys.latent, {o.width, o.latent + o.rotary_dim, o.bias}),
        latent_norm_(at / o.keys.latent_norm, {o.latent, o.norm_eps}),
        output_(at / o.keys.output, {o.heads * o.value_dim, o.width, o.bias}),
        rope_(at, key_size(), o_.rope) {
    if (o.query_rank != 0) {
      query_down_.emplace(at / o.keys.query_down, LinearOptions{o.width, o.query_rank, o.bias});
      query_norm_.emplace(at / o.keys.query_norm, NormOptions{o.query_rank, o.norm_eps});
    }
    bind_expansion(at / o.keys.expand);
  }

  CacheShape cache_shape() const { return o_.cache_shape(); }

  /// x holds the rows of the step that `cache` comes from.
  Tensor<B> operator()(Context<B>& ctx, View<B> x, const CacheView<B>& cache) const {
    if (cache.shape != cache_shape()) throw InputError(name_, ": the state was made for another model");
    return ctx.observe(name_, [&] {
      const Tensor<B> queries = latent_queries(ctx, x);
      rope_.store(ctx, cache, queries, keys(ctx, x), {});
      const Tensor<B> mixed = ctx.tensor(x.rows(), queries.cols());
      ctx(op::Attend{o_.score_scale}, mixed, queries, cache, DistanceBias<B>());
      const Tensor<B> values = ctx.tensor(x.rows(), o_.heads * o_.value_dim);
      for (Index head = 0; head < o_.heads; ++head) {
        ctx(op::MatMul{}, values.slice_cols(head * o_.value_dim, o_.value_dim), latent_of(mixed, head),
            to_values_[head], View<B>());
      }
      return output_(ctx, values);
    });
  }

 private:
  static Options checked(const Scope<B>& at, Options o) {
    detail::check_positive(at.prefix(), {o.width, o.heads, o.latent, o.plain_dim, o.rotary_dim, o.value_dim});
    if (o.heads > 4096) throw ConfigError("latent attention has at most 4096 heads, not ", o.heads);
    o.rope.rotated = o.rotary_dim;
    if (o.score_scale == 0.0F) o.score_scale = 1.0F / std::sqrt(static_cast<float>(o.plain_dim + o.rotary_dim));
    return o;
  }

  /// In the cache, and in the queries that meet it, the rotary channels come first.
  Index key_size() const { return o_.rotary_dim + o_.latent; }
  MutableView<B> latent_of(MutableView<B> heads, Index head) const {
    return heads.slice_cols(head * key_size() + o_.rotary_dim, o_.latent);
  }

  /// The stored rows are each head's plain key, and then its value.
  void bind_expansion(const Scope<B>& at) {
    const Index head_rows = o_.plain_dim + o_.value_dim;
    const auto make = detail::bind_as_dense(at, o_.latent, o_.heads * head_rows);
    std::optional<StoredTensor> all;
    const auto rows = [&](Index first, Index count) {
      return (all ? *all : *(all = make())).slice(first, count).floats();
    };
    for (Index first = 0; first < o_.heads * head_rows; first += head_rows) {
      from_queries_.push_back(at.build_table([&] {
        const std::vector<float> stored = rows(first, o_.plain_dim);
        std::vector<float> turned(stored.size());
        for (Index i = 0; i < std::ssize(stored); ++i) turned[i % o_.latent * o_.plain_dim + i / o_.latent] = stored[i];
        return StoredTensor({o_.latent, o_.plain_dim}, turned);
      }));
      to_values_.push_back(at.build_table(
          [&] { return StoredTensor({o_.value_dim, o_.latent}, rows(first + o_.plain_dim, o_.value_dim)); }));
    }
  }

  /// [rows, heads * key_size]
  Tensor<B> latent_queries(Context<B>& ctx, View<B> x) const {
    const Index size = o_.plain_dim + o_.rotary_dim;
    const Tensor<B> heads =
        query_down_ && query_norm_ ? query_(ctx, (*query_norm_)(ctx, (*query_down_)(ctx, x))) : query_(ctx, x);
    Tensor<B> queries = ctx.tensor(x.rows(), o_.heads * key_size());
    ctx(op::Copy{}, queries.reshaped(key_size()).slice_cols(0, o_.rotary_dim),
        heads.reshaped(size).slice_cols(o_.plain_dim, o_.rotary_dim));
    for (Index head = 0; head < o_.heads; ++head) {
      ctx(op::MatMul{}, latent_of(queries, head), heads.slice_cols(head * size, o_.plain_dim), from_queries_[head],
          View<B>());
    }
    return queries;
  }

  /// [rows, key_size]
  Tensor<B> keys(Context<B>& ctx, View<B> x) const {
    const Tensor<B> both = latent_(ctx, x);
    Tensor<B> y = ctx.tensor(x.rows(), key_size());
    ctx(op::Copy{}, y.slice_cols(0, o_.rotary_dim), both.slice_cols(o_.latent, o_.rotary_dim));
    ctx(op::Copy{}, latent_of(y, 0), latent_norm_(ctx, both.slice_cols(0, o_.latent)));
    return y;
  }

  std::string name_;
  Options o_;
  P query_;
  P latent_;
  Norm latent_norm_;
  P output_;
  Rope<B> rope_;
  std::optional<P> query_down_;
  std::optional<Norm> query_norm_;
  std::vector<typename B::Matrix> from_queries_;  // For each head, [latent, plain_dim].
  std::vector<typename B::Matrix> to_values_;     // For each head, [value_dim, latent].
};

}  // namespace lamina
