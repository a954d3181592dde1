#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include <lamina/pipelines/maya3/options.hpp>
#include <lamina/pipelines/maya3/script.hpp>

#include "common.hpp"

namespace lamina::cli {

/// A loaded codec, on any backend, and later Maya3 with it. In between, a reference clip can be encoded and the script
/// checked, so that bad input does not wait for the larger load.
class Synthesizer {
 public:
  virtual ~Synthesizer() = default;

  /// A clip's codes, [frames, codebooks].
  virtual std::vector<TokenId> encode(std::span<const float> samples) = 0;

  /// Throws at once if the codec cannot decode that many of the model's codebooks.
  virtual void load_model(const std::filesystem::path& folder, Index codebooks) = 0;

  virtual std::vector<maya3::Spoken> speak(const maya3::Script& script, const maya3::SpeechOptions& options,
                                           FunctionRef<bool(std::span<const float>)> on_audio) = 0;
};

using OpenSynthesizer = std::unique_ptr<Synthesizer> (*)(const Common&, const Maya3Config&,
                                                         const std::filesystem::path& codec);

}  // namespace lamina::cli
