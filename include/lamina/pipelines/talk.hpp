#pragma once

// Audio in and audio out at once, from a folder of any full-duplex family. It needs lamina::text.
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include <lamina/pipelines/talk_family.hpp>

namespace lamina {

/// A loaded full-duplex model with one conversation, for one caller at a time. It says a frame for each frame that it
/// hears. Samples are mono, at sample_rate(). PipelineOptions::capacity limits the steps, which are endless by default.
///
/// Samples that are not finite are refused before any is heard. Any other exception ends the conversation, and the
/// next samples start another.
class TalkPipeline {
 public:
  /// Opens a folder of a stock family on the Cpu backend.
  explicit TalkPipeline(const std::filesystem::path& folder, const PipelineOptions& options = {},
                        const TalkOptions& talk = {});

  /// Opens a folder of one of `families`, such as `talk_families<Cuda>()`.
  TalkPipeline(const Families& families, const std::filesystem::path& folder, const PipelineOptions& options = {},
               const TalkOptions& talk = {});

  /// Refuses a folder that its configs alone show to be of no use here, as hub::Options::check may.
  static void check(const Families& families, const std::filesystem::path& folder);

  Index sample_rate() const { return talker_->sample_rate(); }
  Index frame_size() const { return talker_->frame_size(); }

  /// Hears any number of samples, and answers the frames that they complete.
  TalkReply push(std::span<const float> samples);

  /// Ends the conversation: answers a last frame that has begun, filled up with silence, and gives the rest of the
  /// text.
  TalkReply finish();

  /// Starts a new conversation now, so that its first frame takes no longer than the others. Random numbers go on.
  void reset();

 private:
  std::unique_ptr<Talker> talker_;
  std::vector<float> heard_;  // Short of a frame.
  std::vector<float> said_;
  bool ended_ = false;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/talk.ipp>
#endif
