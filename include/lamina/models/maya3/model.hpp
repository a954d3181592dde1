#pragma once

#include <optional>

#include <lamina/models/maya3/depth.hpp>
#include <lamina/models/maya3/inputs.hpp>

namespace lamina {

/// Maya 2 Native. For each frame of Mimi codes, a step of Qwen3 gives level 0 or the end of the audio, and a step of a
/// small depth decoder gives each of the other levels. It runs through maya3::speak or a maya3::FrameStream.
/// Its parts, by their keys:
///
///     audio_in                            Maya3AudioInput: a frame's codes as one row
///     speaker_anchor                      Maya3SpeakerAnchor, if the config has one
///     backbone.lm                         Qwen3 over P, without its lm_head
///     backbone.cb0_head                   P
///     depth                               Maya3Depth
///       .groups.G.N                         The blocks of each group of levels
///       .cross.N                            Cross-attention, which the groups share
///       .heads.N                            The logits of a level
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
  const Maya3AudioInput<B>& audio_input() const { return audio_in_; }
  const Decoder<B, DecoderBlock<B, P>>& backbone() const { return backbone_; }
  const Maya3Depth<B, P>& depth() const { return depth_; }

  /// Empty for a model that has none.
  const std::optional<Maya3SpeakerAnchor<B>>& speaker_anchor() const { return anchor_; }

  /// Level 0 of the frame after each of the backbone's rows: a logit for each code, and one for the end of the audio.
  Tensor<B> first_logits(Context<B>& ctx, View<B> hidden) const { return first_head_(ctx, hidden); }

 private:
  /// The config's aliases serve weights that were saved again without their metadata.
  static Config prepared(const Scope<B>& at, const Config& config) {
    detail::tts::check_format(at.source());
    for (const auto& [alias, target] : config.aliases) at.tie(alias, target);
    return config;
  }

  Config config_;
  Maya3AudioInput<B> audio_in_;
  Decoder<B, DecoderBlock<B, P>> backbone_;
  P first_head_;
  Maya3Depth<B, P> depth_;
  std::optional<Maya3SpeakerAnchor<B>> anchor_;
};

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/models/detail/maya3_instances.hpp>
#endif
