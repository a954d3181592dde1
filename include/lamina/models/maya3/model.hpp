#pragma once

#include <cmath>
#include <optional>
#include <string>

#include <lamina/models/maya3/depth.hpp>

namespace lamina {
namespace detail::tts {

/// The backbone's input rows for audio.
template <Backend B>
class AudioInput {
 public:
  AudioInput(Scope<B> at, const Maya3Config& c)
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
      sum_rows(ctx, {}, sum, [&](Index level) { return Lookup{&table_, level * codebook_size_}; }, codes);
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

/// The row that is added to each audio token. It runs once a voice, so quantising it would gain nothing.
template <Backend B>
class SpeakerAnchor {
 public:
  SpeakerAnchor(Scope<B> at, const Maya3Config& c)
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

}  // namespace detail::tts

namespace maya3 {

template <Backend B, Projection<B> P>
class FrameStream;

}  // namespace maya3

/// Maya 2 Native. For each frame of Mimi codes, a step of Qwen3 gives level 0 or the end of the audio, and a step of a
/// small depth decoder gives each of the other levels. It runs through maya3::speak or a maya3::FrameStream.
template <Backend B, Projection<B> P = Linear<B>>
class Maya3 {
 public:
  using Config = Maya3Config;

  Maya3(Scope<B> at, const Config& config)
      : config_(prepared(at, config)),
        audio_in_(at / "audio_in", config),
        backbone_(at / "backbone.lm", config.backbone),
        first_head_(at / "backbone.cb0_head", {config.backbone.width, config.codebook_size + 1}),
        depth_(at / "depth", config) {
    if (config.anchor_width != 0) anchor_.emplace(at / "speaker_anchor", config);
    at.ignore("backbone.lm.lm_head.weight");
  }

  const Config& config() const { return config_; }

 private:
  friend class maya3::FrameStream<B, P>;

  /// The config's aliases serve weights that were saved again without their metadata.
  static Config prepared(const Scope<B>& at, const Config& config) {
    detail::tts::check_format(at.source());
    for (const auto& [alias, target] : config.aliases) at.tie(alias, target);
    return config;
  }

  Config config_;
  detail::tts::AudioInput<B> audio_in_;
  Decoder<B, DecoderBlock<B, P>> backbone_;
  P first_head_;
  detail::tts::DepthDecoder<B, P> depth_;
  std::optional<detail::tts::SpeakerAnchor<B>> anchor_;
};

}  // namespace lamina
