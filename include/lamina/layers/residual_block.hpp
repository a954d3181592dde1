#pragma once

#include <concepts>
#include <string>
#include <utility>

#include <lamina/layers/attention.hpp>
#include <lamina/layers/detail/branch.hpp>
#include <lamina/layers/detail/part_options.hpp>
#include <lamina/layers/layer_scale.hpp>
#include <lamina/layers/mlp.hpp>
#include <lamina/layers/rms_norm.hpp>

namespace lamina {

/// The names of a block's parts under its prefix. An attention or a feed-forward with an empty name has its keys right
/// there, and is left out of traces.
struct BlockKeys {
  std::string attention_norm = "input_layernorm";
  std::string attention = "self_attn";
  std::string mlp_norm = "post_attention_layernorm";
  std::string mlp = "mlp";
  std::string attention_scale;  ///< A LayerScale on the branch; empty for none.
  std::string mlp_scale;
  std::string attention_output_norm = {};  ///< A norm on the branch, before its sum; empty for none.
  std::string mlp_output_norm = {};
};

/// The options of a ResidualBlock and of its parts. Those of the attention have a `width`.
template <class MixerOptions = AttentionOptions, class FeedOptions = MlpOptions>
struct BasicBlockOptions {
  MixerOptions attention;
  FeedOptions mlp;
  float norm_eps = 1e-5F;
  bool post_norm = false;  ///< Each norm follows its sum, and does not precede its branch.
  BlockKeys keys;
  bool pre_norm = true;       ///< False, without `post_norm`, leaves only the output norms.
  float branch_scale = 1.0F;  ///< Multiplies each branch before its sum.

  /// The same block around other parts.
  template <class Mixer, class Feed>
  BasicBlockOptions<Mixer, Feed> with(Mixer other_attention, Feed other_mlp) const {
    return {std::move(other_attention), std::move(other_mlp), norm_eps, post_norm, keys, pre_norm, branch_scale};
  }
};

/// The options of a block of Attention and a GatedMlp or an Mlp.
using BlockOptions = BasicBlockOptions<>;

/// Mixes the rows of a step through a cache. It is built from its own `Options`, or else from AttentionOptions.
template <class A, class B>
concept SelfAttention = std::constructible_from<A, Scope<B>, const detail::OptionsOf<A, B, AttentionOptions>&> &&
                        requires(const A attention) {
                          { attention.cache_shape() } -> std::same_as<CacheShape>;
                        };

namespace detail {

template <class F, class B>
concept FeedForwardLayer = Layer<F, B, OptionsOf<F, B, MlpOptions>>;

BranchOptions branch_options(const auto& o, const std::string& norm, const std::string& part,
                             const std::string& output_norm = {}, const std::string& scale = {}) {
  return {{o.attention.width, o.norm_eps}, o.pre_norm, o.post_norm, o.branch_scale, norm, part, output_norm, scale};
}

BranchOptions attention_branch(const auto& o) {
  return branch_options(o, o.keys.attention_norm, o.keys.attention, o.keys.attention_output_norm,
                        o.keys.attention_scale);
}

BranchOptions mlp_branch(const auto& o) {
  return branch_options(o, o.keys.mlp_norm, o.keys.mlp, o.keys.mlp_output_norm, o.keys.mlp_scale);
}

}  // namespace detail

/// x += attention(norm(x)); x += mlp(norm(x)), in place. A feed-forward is built from its own `Options`, or else from
/// MlpOptions.
template <Backend B, SelfAttention<B> Mixer = Attention<B>, detail::FeedForwardLayer<B> FeedForward = GatedMlp<B>,
          Normalization<B> Norm = RMSNorm<B>>
  requires Supports<B, op::Add, op::Copy>
class ResidualBlock {
 public:
  using Options =
      BasicBlockOptions<detail::OptionsOf<Mixer, B, AttentionOptions>, detail::OptionsOf<FeedForward, B, MlpOptions>>;

  ResidualBlock(Scope<B> at, const Options& o)
      : name_(at.name()),
        attention_(at, detail::attention_branch(o), o.attention),
        mlp_(at, detail::mlp_branch(o), o.mlp) {}

  CacheShape cache_shape() const { return attention_.part().cache_shape(); }

  /// `extra` goes on to the attention.
  void operator()(Context<B>& ctx, MutableView<B> x, const CacheView<B>& cache, const auto&... extra) const {
    ctx.observe(name_, [&] {
      attention_(ctx, x, cache, extra...);
      mlp_(ctx, x);
      return x;
    });
  }

 private:
  std::string name_;
  detail::Branch<B, Mixer, Norm> attention_;
  detail::Branch<B, FeedForward, Norm> mlp_;
};

/// The block of Llama and its relatives.
template <Backend B, Projection<B> P = Linear<B>>
using DecoderBlock = ResidualBlock<B, Attention<B, P>, GatedMlp<B, P>>;

}  // namespace lamina
