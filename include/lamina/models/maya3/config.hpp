#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <lamina/models/qwen3.hpp>

namespace lamina {
namespace detail::tts {

inline constexpr double kFrameSeconds = 0.08;

/// Whether a path that a release names, relative to its folder, stays inside that folder.
bool stays_inside(const std::filesystem::path& path);

/// Refuses weights whose shards or index name a format that lamina does not implement.
void check_format(const WeightSource& source);

}  // namespace detail::tts

/// The sizes of Maya3. The defaults are the release's, which does not store its depth sizes; `overrides` in its
/// config replaces them.
struct Maya3Config {
  struct Depth {
    Index width = 1024;
    Index heads = 16;
    Index inner = 3072;
    Index layers = 4;
    Index rank = 128;                                                 ///< Of the code embeddings.
    std::vector<Index> group_sizes{1, 1, 1, 1, 1, 1, 1, 1, 8, 8, 7};  ///< The levels that share each set of weights.
    Index campp_width = 1024;                                         ///< Of a projection that speech never uses.
  };

  DecoderConfig backbone;
  Depth depth;
  Index codebooks = 32;
  Index codebook_size = 2048;
  Index sample_rate = 24000;
  Index speaker_width = 192;
  Index anchor_width = 512;  ///< 0 for a model with no speaker anchor.
  TokenId audio_token = 194499;
  std::vector<std::string> languages{"as", "bn", "en", "gu", "hi", "kn", "ml", "mr", "or", "pa", "ta", "te"};
  std::string codec = "kyutai/mimi";
  std::string backbone_folder = "backbone";  ///< Holds the tokenizer.
  StringMap aliases;
  std::string speaker_encoder = "speechbrain/spkrec-ecapa-voxceleb";

  /// From `maya3_config.json` and the backbone's `config.json`.
  static Maya3Config from(const ConfigFile& release, const ConfigFile& backbone_file);

  /// From a release's folder.
  static Maya3Config read(const std::filesystem::path& folder);
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/maya3/config.ipp>
#endif
