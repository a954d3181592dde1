#pragma once

#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/maya3/speak.hpp>

namespace lamina::detail::tts {

LAMINA_BODY void check_codec(const MimiConfig& codec, const Maya3Config& model, Index codebooks) {
  if (codec.codebooks() >= codebooks && codec.codebook_size() >= model.codebook_size &&
      codec.sample_rate == model.sample_rate) {
    return;
  }
  throw ConfigError("the codec has ", codec.codebooks(), " codebooks of ", codec.codebook_size(), " codes at ",
                    codec.sample_rate, " Hz; the model needs ", codebooks, " of ", model.codebook_size, " at ",
                    model.sample_rate, " Hz");
}

}  // namespace lamina::detail::tts
