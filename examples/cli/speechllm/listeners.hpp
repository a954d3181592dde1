#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include <lamina/models/speechllm.hpp>

#include "common.hpp"

// Loaded speech models on any backend.
namespace lamina::cli {

/// A Transcriber with its model.
class Transcription {
 public:
  virtual ~Transcription() = default;

  virtual std::string push(std::span<const float> samples) = 0;
  virtual std::string finish() = 0;
  virtual void reset() = 0;
};

using OpenTranscription = std::unique_ptr<Transcription> (*)(const Common&, const std::filesystem::path& folder,
                                                             const TranscriberOptions&);

using DescriberConfig = SpeechLlmConfig<WavLmConfig, LlamaConfig>;

/// A SpeechLlm with one stream, which each clip starts anew.
class Describer {
 public:
  virtual ~Describer() = default;

  virtual Generation answer(std::span<const float> samples, const SpeechPrompt& prompt,
                            const GenerateOptions& options) = 0;
};

using OpenDescriber = std::unique_ptr<Describer> (*)(const Common&, const std::filesystem::path& folder,
                                                     const DescriberConfig&);

}  // namespace lamina::cli
