#pragma once

#include <array>
#include <span>
#include <utility>
#include <vector>

#include <lamina/layers/layer_norm.hpp>
#include <lamina/layers/stack.hpp>
#include <lamina/models/wav2vec2/config.hpp>

namespace lamina::detail {

/// The network of wav2vec 2.0 and WavLM, which differ in `Mixer`.
template <Backend B, Projection<B> P, SelfAttention<B> Mixer>
class WaveformEncoder {
 public:
  WaveformEncoder(Scope<B> at, const WaveformEncoderConfig& c)
      : features_(at.sensitive() / "feature_extractor", c.features),
        feature_norm_(at / "feature_projection.layer_norm", {c.features.stages.back().channels, c.block.norm_eps}),
        projection_(at.sensitive() / "feature_projection.projection",
                    {c.features.stages.back().channels, c.width, true}),
        positions_(at.sensitive() / "encoder.pos_conv_embed", c.positions),
        norm_(at / "encoder.layer_norm", {c.width, c.block.norm_eps}),
        layers_(at / "encoder.layers", std::vector(c.layers, c.block)),
        post_norm_(c.block.post_norm) {
    at.ignore("masked_spec_embed");
  }

  /// [frames, width]. `extra` goes on to each attention.
  Tensor<B> operator()(Context<B>& ctx, std::span<const float> samples, const auto&... extra) const {
    Tensor<B> x = projection_(ctx, feature_norm_(ctx, features_(ctx, ctx.upload(samples, 1))));
    ctx(op::Add{}, x, positions_(ctx, x));
    if (post_norm_) x = norm_(ctx, x);
    layers_.encode(ctx, x, std::array{x.rows()}, extra...);
    return post_norm_ ? std::move(x) : norm_(ctx, x);
  }

 private:
  FeatureExtractor<B> features_;
  LayerNorm<B> feature_norm_;
  P projection_;
  PositionalConv<B> positions_;
  LayerNorm<B> norm_;
  Stack<B, ResidualBlock<B, Mixer, Mlp<B, P>, LayerNorm<B>>> layers_;
  bool post_norm_;
};

}  // namespace lamina::detail
