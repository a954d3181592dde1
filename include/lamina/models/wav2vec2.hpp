#pragma once

#include <span>
#include <string_view>

#include <lamina/checkpoint/load.hpp>
#include <lamina/models/wav2vec2/ctc.hpp>
#include <lamina/models/wav2vec2/detail/encoder.hpp>
#include <lamina/pipelines/wav2vec2/transcriber.hpp>

namespace lamina {

/// The sizes of wav2vec 2.0.
struct Wav2Vec2Config : WaveformEncoderConfig {
  static constexpr std::string_view kModelType = "wav2vec2";

  static Wav2Vec2Config from(const ConfigFile& file) { return {detail::read_waveform_encoder(file, kModelType)}; }
};

/// wav2vec 2.0, pre-norm or post-norm.
template <Backend B, Projection<B> P = Linear<B>>
class Wav2Vec2 {
 public:
  using Config = Wav2Vec2Config;

  Wav2Vec2(Scope<B> at, const Config& config) : config_(config), encoder_(at, config) {}

  const Config& config() const { return config_; }

  /// The hidden rows of one clip, [frames, width]. The samples go in as they are.
  Tensor<B> operator()(Context<B>& ctx, std::span<const float> samples) const { return encoder_(ctx, samples); }

 private:
  Config config_;
  detail::WaveformEncoder<B, P, Attention<B, P, NoPositions<B>>> encoder_;
};

/// wav2vec 2.0 under a CTC head, which a Transcriber runs.
template <Backend B, Projection<B> P = Linear<B>>
using Wav2Vec2Ctc = Ctc<B, Wav2Vec2<B, P>>;

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/models/detail/wav2vec2_instances.hpp>
#endif
