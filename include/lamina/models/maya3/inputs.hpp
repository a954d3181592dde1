#pragma once

#include <cmath>
#include <string>

#include <lamina/models/maya3/config.hpp>

namespace lamina {

/// Turns frames of codes into rows for Maya3's backbone: the normed sum of each level's embedding.
template <Backend B>
class Maya3AudioInput {
 public:
  Maya3AudioInput(Scope<B> at, const Maya3Config& c)
      : name_(at.name()),
        codebook_size_(c.codebook_size),
        table_(at.table("table.weight", c.codebooks * c.codebook_size, c.backbone.width)),
        end_(at.vector("aeos_in", c.backbone.width)),
        // PyTorch's default for float32, whatever the weights are stored as.
        norm_(at / "norm", {c.backbone.width, 0x1p-23F}) {}

  /// `codes` is [frames, levels], and may leave out the last levels.
  Tensor<B> operator()(Context<B>& ctx, View<B, TokenId> codes) const {
    return ctx.observe(name_, [&] {
      const Tensor<B> sum = ctx.tensor(codes.rows(), table_.cols());
      detail::sum_rows(
          ctx, {}, sum, [&](Index level) { return detail::Lookup{&table_, level * codebook_size_}; }, codes);
      ctx(op::Affine{1.0F / std::sqrt(static_cast<float>(codes.cols()))}, sum, sum);
      return norm_(ctx, sum);
    });
  }

  /// The row that closes a reference clip.
  Tensor<B> end_row(Context<B>& ctx) const { return norm_(ctx, end_); }

 private:
  std::string name_;
  Index codebook_size_;
  typename B::Matrix table_;
  Parameter<B> end_;
  RMSNorm<B> norm_;
};

/// Turns a speaker vector into the row that Maya3 adds to each audio token. It runs once a voice, so quantising it
/// would gain nothing.
template <Backend B>
class Maya3SpeakerAnchor {
 public:
  Maya3SpeakerAnchor(Scope<B> at, const Maya3Config& c)
      : null_speaker_(at.vector("null_vec", c.speaker_width)),
        up_(at.sensitive() / "fc1", {c.speaker_width, c.anchor_width, true}),
        down_(at.sensitive() / "fc2", {c.anchor_width, c.backbone.width, true}) {}

  /// `speaker` is empty for none.
  Tensor<B> operator()(Context<B>& ctx, View<B> speaker) const {
    const Tensor<B> inner = up_(ctx, speaker.empty() ? View<B>(null_speaker_) : speaker);
    ctx(op::Activate{Activation::gelu}, inner, inner);
    return down_(ctx, inner);
  }

 private:
  Parameter<B> null_speaker_;
  Linear<B> up_;
  Linear<B> down_;
};

}  // namespace lamina
