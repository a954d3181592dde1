#pragma once

// What a family implements to open as a CodecPipeline.
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/pipelines/detail/speech_job.hpp>

namespace lamina {

/// The sizes of a codec's audio and codes.
struct CodecFormat {
  Index sample_rate = 0;
  Index frame_size = 0;     ///< The samples of a frame.
  Index codebooks = 0;      ///< The most codes of a frame. Any leading number of them is a valid code.
  Index codebook_size = 0;  ///< One more than the highest code.
};

/// A loaded audio codec with one stream in each direction. The pipeline checks all arguments against format().
class Codec {
 public:
  virtual ~Codec() = default;

  virtual CodecFormat format() const = 0;

  /// Takes any number of mono samples, and gives `codebooks` codes for each frame that they complete.
  virtual std::vector<TokenId> encode(std::span<const float> samples, Index codebooks) = 0;

  /// The codes of a last frame that has begun. The pipeline calls reset_encoder() after it.
  virtual std::vector<TokenId> finish(Index codebooks) = 0;

  /// Takes any number of frames of `codebooks` codes, and gives their samples.
  virtual std::vector<float> decode(std::span<const TokenId> codes, Index codebooks) = 0;

  virtual void reset_encoder() = 0;
  virtual void reset_decoder() = 0;
};

namespace detail {

struct CodecJob {
  static constexpr std::string_view kKind = "a codec";

  std::function<std::unique_ptr<Codec>(const std::filesystem::path& folder, const PipelineOptions&)> open;
};

}  // namespace detail

/// `family`, able to open as a CodecPipeline through `open(folder, options)`.
inline Family codec_family(
    Family family, std::function<std::unique_ptr<Codec>(const std::filesystem::path&, const PipelineOptions&)> open) {
  detail::check_opener(family, open != nullptr);
  family.add(detail::CodecJob{std::move(open)});
  return family;
}

}  // namespace lamina
