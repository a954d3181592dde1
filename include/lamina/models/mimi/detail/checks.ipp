#pragma once

#include <algorithm>
#include <cmath>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/mimi/detail/checks.hpp>

namespace lamina::detail {

LAMINA_BODY StateOptions endless_stream(const MimiStateOptions& options) {
  if (options.step_frames < 1 || options.step_frames > 65536) {
    throw InputError("step_frames is ", options.step_frames, "; expected 1 to 65536");
  }
  return {.capacity = StateOptions::kEndless,
          .step_rows = MimiConfig::kFrameSteps * options.step_frames,
          .widen_steps = false};
}

LAMINA_BODY void check_codes(const MimiConfig& config, std::span<const TokenId> codes, Index codebooks) {
  check_codebooks(codebooks, config.codebooks());
  check_multiple("the number of codes", std::ssize(codes), codebooks);
  for (const TokenId code : codes) {
    if (code < 0 || code >= config.codebook_size()) {
      throw InputError("code ", code, " is out of range; expected 0 to ", config.codebook_size() - 1);
    }
  }
}

LAMINA_BODY void check_samples(std::span<const float> samples) {
  const auto bad = std::ranges::find_if(samples, [](float sample) { return !std::isfinite(sample); });
  if (bad != samples.end()) throw InputError("sample ", bad - samples.begin(), " is NaN or infinite");
}

LAMINA_BODY std::string mimi_prefix(const WeightSource& source) {
  return source.tensors.contains("audio_encoder.upsample.conv.weight") ? "audio_encoder" : "";
}

}  // namespace lamina::detail
