#pragma once

#include <lamina/backends/cpu.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/detail/audio_checks.hpp>
#include <lamina/pipelines/detail/open_tokenizer.hpp>
#include <lamina/pipelines/listen.hpp>
#include <lamina/pipelines/listen_families.hpp>

namespace lamina {

LAMINA_BODY ListenPipeline::ListenPipeline(const std::filesystem::path& folder, const PipelineOptions& options,
                                           const ListenOptions& listen)
    : ListenPipeline(listen_families<Cpu>(), folder, options, listen) {}

LAMINA_BODY ListenPipeline::ListenPipeline(const Families& families, const std::filesystem::path& folder,
                                           const PipelineOptions& options, const ListenOptions& listen)
    : listener_(detail::open_job<detail::ListenJob>(families, folder, options, listen, &detail::open_tokenizer)) {}

LAMINA_BODY void ListenPipeline::check(const Families& families, const std::filesystem::path& folder) {
  families.check<detail::ListenJob>(folder);
}

LAMINA_BODY Transcript ListenPipeline::transcribe(std::span<const float> samples) {
  reset();
  Transcript whole = push(samples);
  whole.append(finish());
  return whole;
}

LAMINA_BODY Transcript ListenPipeline::push(std::span<const float> samples) try {
  detail::check_samples(samples);
  return listener_->push(samples);
} catch (...) {
  reset();
  throw;
}

LAMINA_BODY Transcript ListenPipeline::finish() try {
  Transcript rest = listener_->finish();
  reset();
  return rest;
} catch (...) {
  reset();
  throw;
}

}  // namespace lamina
