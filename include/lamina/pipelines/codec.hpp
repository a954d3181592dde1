#pragma once

// Audio to codes and back, from a folder of any codec family.
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include <lamina/pipelines/codec_family.hpp>

namespace lamina {

/// A loaded audio codec with one stream in each direction, for one caller at a time. Samples are mono, at the format's
/// rate. Codes come frame by frame, the leading `codebooks` of each. Bad arguments leave the streams as they were.
class CodecPipeline {
 public:
  /// Opens a folder of a stock family on the Cpu backend.
  explicit CodecPipeline(const std::filesystem::path& folder, const PipelineOptions& options = {});

  /// Opens a folder of one of `families`, such as `codec_families<Cuda>()`.
  CodecPipeline(const Families& families, const std::filesystem::path& folder, const PipelineOptions& options = {});

  /// Refuses a folder that its configs alone show to be of no use here, as hub::Options::check may.
  static void check(const Families& families, const std::filesystem::path& folder);

  const CodecFormat& format() const { return format_; }

  /// The codes of a whole clip, whose last frame is filled up with silence. It replaces any stream of samples.
  std::vector<TokenId> encode(std::span<const float> samples, Index codebooks);

  /// The samples of a clip's frames. It starts a new stream of codes.
  std::vector<float> decode(std::span<const TokenId> codes, Index codebooks);

  /// Continues the stream of samples with any number, and gives the codes of the frames that they complete.
  std::vector<TokenId> push_samples(std::span<const float> samples, Index codebooks);

  /// Ends the stream of samples, and gives the codes of a last frame that has begun.
  std::vector<TokenId> finish(Index codebooks);

  /// Continues the stream of codes with any number of frames, and gives their samples.
  std::vector<float> push_codes(std::span<const TokenId> codes, Index codebooks);

  /// Starts both streams anew.
  void reset();

 private:
  std::unique_ptr<Codec> codec_;
  CodecFormat format_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/codec.ipp>
#endif
