#pragma once

#include <lamina/models/mimi.hpp>
#include <lamina/models/moshi/transformers.hpp>

namespace lamina {

/// Kyutai's full-duplex speech model, with its codec, which is never quantised. P is the temporal transformer's
/// projection. MoshiDialogue runs it on samples, and MoshiGenerator on codes.
template <Backend B, Projection<B> P = Linear<B>>
class Moshi {
 public:
  using Config = MoshiConfig;

  Moshi(Scope<B> at, const MoshiConfig& config)
      : config_(config),
        codec_(at.sensitive() / "audio_encoder", config.codec),
        temporal_(at, config),
        depth_(at / "depth_decoder", config) {}

  const MoshiConfig& config() const { return config_; }
  const Mimi<B>& codec() const { return codec_; }
  const MoshiTemporal<B, P>& temporal() const { return temporal_; }
  const MoshiDepth<B>& depth() const { return depth_; }

 private:
  MoshiConfig config_;
  Mimi<B> codec_;
  MoshiTemporal<B, P> temporal_;
  MoshiDepth<B> depth_;
};

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/models/detail/moshi_instances.hpp>
#endif
