#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include <lamina/pipelines/moshi/dialogue.hpp>

#include "common.hpp"

namespace lamina::cli {

/// A loaded Mimi with one stream each way, on any backend.
class CodecStream {
 public:
  virtual ~CodecStream() = default;

  /// No samples end the stream.
  virtual std::vector<TokenId> encode(std::span<const float> samples, Index codebooks) = 0;
  virtual std::vector<float> decode(std::span<const TokenId> codes, Index codebooks) = 0;
};

using OpenCodecStream = std::unique_ptr<CodecStream> (*)(const Common&, const std::filesystem::path& folder);

/// A loaded Moshi with one dialogue, on any backend.
class TalkStream {
 public:
  virtual ~TalkStream() = default;

  virtual MoshiReply step(std::span<const float> samples) = 0;
};

using OpenTalkStream = std::unique_ptr<TalkStream> (*)(const Common&, const WeightSource&, const MoshiConfig&,
                                                       const MoshiOptions&);

}  // namespace lamina::cli
