#pragma once

// Audio in and text out, from a folder of any family that listens. It needs lamina::text.
#include <filesystem>
#include <memory>
#include <span>

#include <lamina/pipelines/listen_family.hpp>

namespace lamina {

/// A loaded speech recogniser with one recording at a time, for one caller at a time. Samples are mono, at
/// sample_rate(). A call that throws drops the recording, and the next samples start another.
class ListenPipeline {
 public:
  /// Opens a folder of a stock family on the Cpu backend.
  explicit ListenPipeline(const std::filesystem::path& folder, const PipelineOptions& options = {},
                          const ListenOptions& listen = {});

  /// Opens a folder of one of `families`, such as `listen_families<Cuda>()`.
  ListenPipeline(const Families& families, const std::filesystem::path& folder, const PipelineOptions& options = {},
                 const ListenOptions& listen = {});

  /// Refuses a folder that its configs alone show to be of no use here, as hub::Options::check may.
  static void check(const Families& families, const std::filesystem::path& folder);

  Index sample_rate() const { return listener_->sample_rate(); }

  /// A whole recording, in place of any that push() has begun.
  Transcript transcribe(std::span<const float> samples);

  /// Continues a recording with any number of samples, and gives the part of its transcript that they settle.
  /// A model that takes a clip whole gives nothing until finish().
  Transcript push(std::span<const float> samples);

  /// Ends the recording, and gives the rest of its transcript.
  Transcript finish();

  /// Drops the recording so far.
  void reset() { listener_->reset(); }

 private:
  std::unique_ptr<Listener> listener_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/listen.ipp>
#endif
