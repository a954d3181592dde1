#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <lamina/models/maya3/config.hpp>

namespace lamina {
namespace maya3 {

/// Who speaks, as the model sees it. The default is the model's own null speaker, with no reference clip.
struct Conditioning {
  std::vector<float> speaker;            ///< A unit vector, or empty.
  std::vector<TokenId> reference_ids;    ///< The clip's language token, its transcript and the audio token; or empty.
  std::vector<TokenId> reference_codes;  ///< The clip, [frames, codebooks].
  std::optional<TokenId> audio_token;    ///< The config's by default.

  /// The positions that come before each piece's own prompt.
  Index rows(const Maya3Config& config) const {
    return reference_ids.empty() ? 0 : std::ssize(reference_ids) + std::ssize(reference_codes) / config.codebooks + 1;
  }
};

/// The frames from `first` up to `end`.
struct FrameRange {
  Index first = 0;
  Index end = 0;
};

/// What is spoken from one prompt.
struct Piece {
  std::vector<TokenId> ids;  ///< Ends in the audio token.
  Index least_frames = 4;
  Index most_frames = 1500;
  std::vector<FrameRange> unguarded;  ///< Where repeating codes are not taken for a loop, as around a laugh.
  std::string text;                   ///< For messages.
};

/// All that the model needs to speak a text. write_script makes one; so can a caller who brings ids.
struct Script {
  Conditioning conditioning;
  std::vector<Piece> pieces;
};

}  // namespace maya3

namespace detail::tts {

/// A larger code would read the rows of the next level.
inline void check_codes(std::span<const TokenId> codes, const Maya3Config& config) {
  for (const TokenId code : codes) {
    if (code < 0 || code >= config.codebook_size)
      throw InputError("code ", code, " is out of range; expected 0 to ", config.codebook_size - 1);
  }
}

inline void check_conditioning(const maya3::Conditioning& given, const Maya3Config& config) {
  if (!given.speaker.empty() && std::ssize(given.speaker) != config.speaker_width) {
    throw InputError("the speaker vector has ", given.speaker.size(), " values; expected ", config.speaker_width);
  }
  if (!std::ranges::all_of(given.speaker, [](float value) { return std::isfinite(value); }))
    throw InputError("the speaker vector holds a NaN or an infinity");
  if (given.reference_ids.empty() != given.reference_codes.empty())
    throw InputError("a reference clip needs both a transcript and at least one frame of codes");
  check_multiple("the number of reference codes", std::ssize(given.reference_codes), config.codebooks);
  check_codes(given.reference_codes, config);
  const TokenId audio_token = given.audio_token.value_or(config.audio_token);
  if (audio_token < 0 || audio_token >= config.backbone.vocab_size) {
    throw ConfigError("the audio token's id is ", audio_token, ", outside the backbone's vocabulary of ",
                      config.backbone.vocab_size);
  }
}

}  // namespace detail::tts
}  // namespace lamina
