#pragma once

#include <string>
#include <vector>

#include <lamina/layers/cross_attention.hpp>
#include <lamina/layers/layer_norm.hpp>
#include <lamina/models/maya3/config.hpp>

namespace lamina {

/// Predicts each level of a frame from the backbone's state and the levels below it. Row 0 of its input stands for the
/// state, and row k + 1 for the code of level k.
template <Backend B, Projection<B> P>
class Maya3Depth {
 public:
  /// What lasts from one level of a frame to the next.
  struct Frame {
    State<B> cache;  ///< Holds within one group of weights.
    Tensor<B> rows;  ///< [levels, width]
  };

  Maya3Depth(Scope<B> at, const Maya3Config& c)
      : name_(at.name()),
        codebook_size_(c.codebook_size),
        in_proj_(at.sensitive() / "in_proj", {c.backbone.width, c.depth.width}),
        code_lo_(at.table("code_lo.weight", (c.codebooks - 1) * c.codebook_size, c.depth.rank)),
        code_up_(at.sensitive() / "code_up", {c.depth.rank, c.depth.width}),
        level_rows_(constant(at, "level_emb.weight", {c.codebooks, c.depth.width})),
        null_memory_(constant(at, "null_mem", {1, 1, c.depth.width})),
        speaker_projection_(at.sensitive() / "spk_proj_ecapa", {c.speaker_width, c.depth.width}),
        norm_(at / "norm", {c.depth.width}) {
    at.require("spk_proj_campp.weight", {c.depth.width, c.depth.campp_width});
    for (Index layer = 0; layer < c.depth.layers; ++layer) add_cross_attention(at / "cross" / layer, c.depth);
    for (const Index size : c.depth.group_sizes) {
      group_of_head_.insert(group_of_head_.end(), size, std::ssize(groups_));
      groups_.emplace_back(at / "groups" / std::ssize(groups_), std::vector(c.depth.layers, block_options(c.depth)));
    }
    for (Index head = 0; head < c.codebooks - 1; ++head) {
      heads_.emplace_back(at / "heads" / head, LinearOptions{c.depth.width, c.codebook_size});
    }
  }

  /// One serves all the frames of a stream.
  Frame make_frame(Context<B>& ctx) const {
    const Index levels = level_rows_.rows();
    return {groups_[0].make_state(ctx, {.capacity = levels, .step_rows = levels}),
            ctx.tensor(levels, level_rows_.cols())};
  }

  /// What each layer's cross-attention adds, [layers, width]. The memory is one row, which has the weight 1 whatever
  /// the query, so one query stands for all. `speaker` is empty for none.
  Tensor<B> fold_speaker(Context<B>& ctx, View<B> speaker) const {
    const Tensor<B> memory = speaker.empty() ? ctx.copy(null_memory_) : speaker_projection_(ctx, speaker);
    Tensor<B> folded = ctx.tensor(std::ssize(cross_), memory.cols());
    for (Index layer = 0; layer < folded.rows(); ++layer) {
      State<B> remembered = cross_[layer].remember(ctx, memory, 1);
      ctx(op::Copy{}, folded.slice_rows(layer, 1), cross_[layer](ctx, memory, remembered));
    }
    return folded;
  }

  /// Readies the cache for a level from 1 on, and gives the rows of that level's batch. A group starts afresh, as the
  /// cache came from other weights.
  Index begin_level(Frame& frame, Index level) const {
    if (level == 1 || group_of_head_[level - 1] != group_of_head_[level - 2]) frame.cache.reset();
    return level + 1 - frame.cache.position();
  }

  /// Begins a frame with the backbone's state.
  void put_state(Context<B>& ctx, const Frame& frame, View<B> hidden) const {
    put_row(ctx, frame, 0, in_proj_, hidden);
  }

  /// The logits of a level, after those of all below it. `below` is the code of the level before, and `folded` is from
  /// fold_speaker. Nothing here involves the host. The caller advances the batch.
  Tensor<B> operator()(Context<B>& ctx, Index level, View<B, TokenId> below, View<B> folded, const Frame& frame,
                       const Batch<B>& batch) const {
    return ctx.observe(name_, [&] {
      const Tensor<B> low = ctx.tensor(1, code_lo_.cols());
      ctx(op::GatherRows{.offset = (level - 1) * codebook_size_}, low, code_lo_, below);
      put_row(ctx, frame, level, code_up_, low);
      MutableView<B> x = frame.rows.slice_rows(level + 1 - batch.rows(), batch.rows());
      // Blocks work in place, and the first step of each group needs all the rows as they were.
      const bool needed_again = x.rows() > 1 || group_of_head_[level - 1] != group_of_head_.back();
      const Tensor<B> copy = needed_again ? ctx.copy(x) : Tensor<B>();
      if (needed_again) x = copy;
      for (Index layer = 0; layer < folded.rows(); ++layer) {
        groups_[group_of_head_[level - 1]].blocks()[layer](ctx, x, batch.layer(layer));
        ctx(op::Add{}, x, folded.slice_rows(layer, 1).broadcast(x.rows()));
      }
      return heads_[level - 1](ctx, norm_(ctx, x.slice_rows(x.rows() - 1, 1)));
    });
  }

 private:
  using Block = ResidualBlock<B, Attention<B, P, NoPositions<B>>, Mlp<B, P>, LayerNorm<B>>;

  static BlockOptions block_options(const Maya3Config::Depth& d) {
    return {
        .attention = {.width = d.width, .heads = d.heads, .keys = {.query = "qkv", .key = "", .output = "o"}},
        .mlp = {.width = d.width, .inner = d.inner, .activation = Activation::gelu, .keys = {.up = "f1", .down = "f2"}},
        .keys = {.attention_norm = "n1", .attention = "", .mlp_norm = "n2", .mlp = ""}};
  }

  static Parameter<B> constant(const Scope<B>& at, const char* name, const Shape& shape) {
    const WeightRef weight = at.require(name, shape);
    return at.build_constant(shape.back(), [&] { return weight.read().floats(); });
  }

  /// It runs once a voice, so quantising it would gain nothing. The norm of its queries cannot matter.
  void add_cross_attention(const Scope<B>& at, const Maya3Config::Depth& d) {
    for (const char* name : {"n.weight", "n.bias"}) at.require(name, {d.width});
    cross_.emplace_back(at.sensitive(),
                        CrossAttentionOptions{.width = d.width, .heads = d.heads, .keys = {"q", "kv", "", "o"}});
  }

  /// The level's embedding enters as the product's bias.
  void put_row(Context<B>& ctx, const Frame& frame, Index row, const Linear<B>& projection, View<B> x) const {
    ctx(op::MatMul{}, frame.rows.slice_rows(row, 1), x, projection.matrix(), level_rows_.slice_rows(row, 1));
  }

  std::string name_;
  Index codebook_size_;
  Linear<B> in_proj_;
  typename B::Matrix code_lo_;
  Linear<B> code_up_;
  Parameter<B> level_rows_;
  Parameter<B> null_memory_;
  Linear<B> speaker_projection_;
  LayerNorm<B> norm_;
  std::vector<CrossAttention<B>> cross_;
  std::vector<Stack<B, Block>> groups_;
  std::vector<Index> group_of_head_;  // Head k predicts level k + 1.
  std::vector<P> heads_;
};

}  // namespace lamina
