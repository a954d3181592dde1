#pragma once

#include <algorithm>
#include <cmath>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/detail/audio_checks.hpp>
#include <lamina/pipelines/maya3/script.hpp>

namespace lamina::detail::tts {

LAMINA_BODY void check_speaker(std::span<const float> speaker, const Maya3Config& config) {
  if (std::ssize(speaker) != config.speaker_width)
    throw InputError("the speaker vector has ", speaker.size(), " values; expected ", config.speaker_width);
  if (!std::ranges::all_of(speaker, [](float value) { return std::isfinite(value); }))
    throw InputError("the speaker vector holds a NaN or an infinity");
}

LAMINA_BODY void check_conditioning(const maya3::Conditioning& given, const Maya3Config& config) {
  if (!given.speaker.empty()) check_speaker(given.speaker, config);
  if (given.reference_ids.empty() != given.reference_codes.empty())
    throw InputError("a reference clip needs both a transcript and at least one frame of codes");
  check_multiple("the number of reference codes", std::ssize(given.reference_codes), config.codebooks);
  check_codes(given.reference_codes, config.codebook_size);
  const TokenId audio_token = given.audio_token.value_or(config.audio_token);
  if (audio_token < 0 || audio_token >= config.backbone.vocab_size) {
    throw ConfigError("the audio token's id is ", audio_token, ", outside the backbone's vocabulary of ",
                      config.backbone.vocab_size);
  }
}

}  // namespace lamina::detail::tts
