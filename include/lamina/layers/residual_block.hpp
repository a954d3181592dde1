#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <utility>

#include <lamina/layers/attention.hpp>
#include <lamina/layers/layer_scale.hpp>
#include <lamina/layers/mlp.hpp>
#include <lamina/layers/rms_norm.hpp>

namespace lamina {

/// The names of a block's parts under its prefix.
struct BlockKeys {
  std::string attention_norm = "input_layernorm";
  std::string attention = "self_attn";
  std::string mlp_norm = "post_attention_layernorm";
  std::string mlp = "mlp";
  std::string attention_scale;  ///< A LayerScale on the branch; empty for none.
  std::string mlp_scale;
};

/// The options of a ResidualBlock and of its parts.
struct BlockOptions {
  AttentionOptions attention;
  MlpOptions mlp;
  float norm_eps = 1e-5F;
  bool post_norm = false;  ///< Each norm follows its sum, and does not precede its branch.
  BlockKeys keys;
};

/// Mixes the rows of a step through a cache.
template <class A, class B>
concept SelfAttention = std::constructible_from<A, Scope<B>, const AttentionOptions&> && requires(const A attention) {
  { attention.cache_shape() } -> std::same_as<CacheShape>;
};

/// x += attention(norm(x)); x += mlp(norm(x)), in place.
template <Backend B, SelfAttention<B> Mixer = Attention<B>, Layer<B, MlpOptions> FeedForward = GatedMlp<B>,
          Normalization<B> Norm = RMSNorm<B>>
  requires Supports<B, op::Add, op::Copy>
class ResidualBlock {
 public:
  ResidualBlock(Scope<B> at, const BlockOptions& o)
      : name_(at.name()),
        attention_norm_(at / o.keys.attention_norm, {o.attention.width, o.norm_eps}),
        attention_(at / o.keys.attention, o.attention),
        mlp_norm_(at / o.keys.mlp_norm, {o.attention.width, o.norm_eps}),
        mlp_(at / o.keys.mlp, o.mlp),
        post_norm_(o.post_norm) {
    if (!o.keys.attention_scale.empty()) attention_scale_.emplace(at / o.keys.attention_scale, o.attention.width);
    if (!o.keys.mlp_scale.empty()) mlp_scale_.emplace(at / o.keys.mlp_scale, o.attention.width);
  }

  CacheShape cache_shape() const { return attention_.cache_shape(); }

  /// `extra` goes on to the attention.
  void operator()(Context<B>& ctx, MutableView<B> x, const CacheView<B>& cache, const auto&... extra) const {
    const auto attend = [&](View<B> in) { return scaled(ctx, attention_(ctx, in, cache, extra...), attention_scale_); };
    const auto feed = [&](View<B> in) { return scaled(ctx, mlp_(ctx, in), mlp_scale_); };
    ctx.observe(name_, [&] {
      if (post_norm_) {
        const Tensor<B> middle = add_and_normalize(ctx, attention_norm_, x, attend(x));
        ctx(op::Copy{}, x, add_and_normalize(ctx, mlp_norm_, middle, feed(middle)));
      } else if (add_fused(ctx, x, attention_, attention_norm_, attention_scale_, cache, extra...)) {
        if (!add_fused(ctx, x, mlp_, mlp_norm_, mlp_scale_)) ctx(op::Add{}, x, feed(mlp_norm_(ctx, x)));
      } else {
        const Tensor<B> normed = add_and_normalize(ctx, mlp_norm_, x, attend(attention_norm_(ctx, x)));
        ctx(op::Add{}, x, feed(normed));
      }
      return x;
    });
  }

 private:
  using Scale = std::optional<LayerScale<B>>;

  static Tensor<B> scaled(Context<B>& ctx, Tensor<B> branch, const Scale& scale) {
    return scale ? (*scale)(ctx, branch) : std::move(branch);
  }

  /// x += branch(norm(x)) in fewer operations, if the backend and the parts allow it. An observer must see each part.
  template <class Branch>
  static bool add_fused(Context<B>& ctx, MutableView<B> x, const Branch& branch, const Norm& norm, const Scale& scale,
                        const auto&... extra) {
    if constexpr (detail::FusingBackend<B> && detail::DescribedNorm<Norm> && detail::AddingBranch<Branch>) {
      return !scale && !ctx.observed() &&
             detail::Fusion<Branch>::add(ctx, branch, x, detail::Fusion<Norm>::describe(norm), extra...);
    } else {
      return false;
    }
  }

  static Tensor<B> add_and_normalize(Context<B>& ctx, const Norm& norm, MutableView<B> x, View<B> update) {
    if constexpr (std::same_as<Norm, RMSNorm<B>>) {
      return norm.add_and_normalize(ctx, x, update);
    } else {
      ctx(op::Add{}, x, update);
      return norm(ctx, x);
    }
  }

  std::string name_;
  Norm attention_norm_;
  Mixer attention_;
  Norm mlp_norm_;
  FeedForward mlp_;
  Scale attention_scale_;
  Scale mlp_scale_;
  bool post_norm_;
};

/// The block of Llama and its relatives.
template <Backend B, Projection<B> P = Linear<B>>
using DecoderBlock = ResidualBlock<B, Attention<B, P>, GatedMlp<B, P>>;

}  // namespace lamina
