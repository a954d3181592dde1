#pragma once

#include <string>

#include <lamina/layers/cross_attention.hpp>
#include <lamina/layers/residual_block.hpp>

namespace lamina {

/// The options of a CrossBlock: those of a ResidualBlock, and of the branch between its two.
template <class Block = BlockOptions>
struct CrossBlockOptions {
  Block block;
  CrossAttentionOptions cross;  ///< With `memory_rows`.
  std::string cross_key = "encoder_attn";
  std::string cross_norm_key = "encoder_attn_layer_norm";
};

/// A ResidualBlock with x += cross_attention(norm(x), memory) after its attention. Each stream keeps its own memory in
/// its state, which Stack::remember fills.
template <Backend B, SelfAttention<B> Mixer = Attention<B>, detail::FeedForwardLayer<B> FeedForward = GatedMlp<B>,
          Normalization<B> Norm = RMSNorm<B>, Projection<B> P = Linear<B>>
class CrossBlock {
 public:
  using Options = CrossBlockOptions<typename ResidualBlock<B, Mixer, FeedForward, Norm>::Options>;

  CrossBlock(Scope<B> at, const Options& o)
      : name_(at.name()),
        attention_(at, detail::attention_branch(o.block), o.block.attention),
        cross_(at, detail::branch_options(o.block, o.cross_norm_key, o.cross_key), o.cross),
        mlp_(at, detail::mlp_branch(o.block), o.block.mlp) {}

  CacheShape cache_shape() const { return attention_.part().cache_shape(); }
  CacheShape memory_shape() const { return cross_.part().memory_shape(); }

  void remember(Context<B>& ctx, View<B> memory, State<B>& state, Index layer) const {
    cross_.part().remember(ctx, memory, state, layer);
  }

  /// `extra` goes on to the self-attention.
  void operator()(Context<B>& ctx, MutableView<B> x, const CacheView<B>& cache, const CacheView<B>& memories,
                  const auto&... extra) const {
    ctx.observe(name_, [&] {
      attention_(ctx, x, cache, extra...);
      cross_(ctx, x, memories);
      mlp_(ctx, x);
      return x;
    });
  }

 private:
  std::string name_;
  detail::Branch<B, Mixer, Norm> attention_;
  detail::Branch<B, CrossAttention<B, P>, Norm> cross_;
  detail::Branch<B, FeedForward, Norm> mlp_;
};

}  // namespace lamina
