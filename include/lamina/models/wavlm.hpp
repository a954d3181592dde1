#pragma once

#include <span>
#include <string_view>

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/bucket_bias.hpp>
#include <lamina/layers/gated_bias_attention.hpp>
#include <lamina/models/wav2vec2/ctc.hpp>
#include <lamina/models/wav2vec2/detail/encoder.hpp>
#include <lamina/pipelines/wav2vec2/transcriber.hpp>

namespace lamina {

/// The sizes of WavLM: those of wav2vec 2.0, and its table of biases.
struct WavLmConfig : WaveformEncoderConfig {
  static constexpr std::string_view kModelType = "wavlm";

  BucketBiasOptions bias;

  static WavLmConfig from(const ConfigFile& file);
};

/// WavLM, pre-norm or post-norm: wav2vec 2.0 with a gated bias by distance, whose table all layers share.
template <Backend B, Projection<B> P = Linear<B>>
class WavLm {
 public:
  using Config = WavLmConfig;

  WavLm(Scope<B> at, const Config& config)
      : config_(config), encoder_(at, config), bias_(at / "encoder.layers.0.attention.rel_attn_embed", config.bias) {}

  const Config& config() const { return config_; }

  /// The hidden rows of one clip, [frames, width]. The samples go in as they are.
  Tensor<B> operator()(Context<B>& ctx, std::span<const float> samples) const {
    return encoder_(ctx, samples, bias_.table());
  }

 private:
  Config config_;
  detail::WaveformEncoder<B, P, GatedBiasAttention<B, P>> encoder_;
  BucketBias<B> bias_;
};

/// WavLM under a CTC head, which a Transcriber runs.
template <Backend B, Projection<B> P = Linear<B>>
using WavLmCtc = Ctc<B, WavLm<B, P>>;

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/wavlm.ipp>
#endif

#ifdef LAMINA_COMPILED
#include <lamina/models/detail/wavlm_instances.hpp>
#endif
