#pragma once

#include <optional>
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

void check_conditioning(const maya3::Conditioning& given, const Maya3Config& config);
void check_speaker(std::span<const float> speaker, const Maya3Config& config);

}  // namespace detail::tts
}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/maya3/script.ipp>
#endif
