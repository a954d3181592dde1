#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include <lamina/core/detail/paths.hpp>
#include <lamina/pipelines/detail/any_tokenizer.hpp>
#include <lamina/pipelines/family.hpp>
#include <lamina/pipelines/locate.hpp>
#include <lamina/pipelines/options.hpp>

namespace lamina::detail {

/// How a family opens a folder as a `Stream`: a Listener, a Speaker or a Talker.
template <class Stream, class Options>
struct SpeechJob {
  std::function<std::unique_ptr<Stream>(const std::filesystem::path& folder, const PipelineOptions&, const Options&,
                                        OpenTokenizer)>
      open;
};

inline void check_opener(const Family& family, bool given) {
  if (!given) throw InputError("the function that opens the family ", family.name(), " is empty");
}

/// `family` with a job that calls a user's function, which brings its own tokenizer.
template <class Job, class Open>
Family with_speech_job(Family family, Open open) {
  check_opener(family, open != nullptr);
  Job job;
  job.open = [call = std::move(open)](const auto& folder, const auto& options, const auto& own,
                                      OpenTokenizer /*unused*/) { return call(folder, options, own); };
  family.add(std::move(job));
  return family;
}

/// Opens the job of a folder's family.
template <class Job>
auto open_job(const Families& families, const std::filesystem::path& named, const PipelineOptions& given,
              const auto&... arguments) {
  const auto [folder, options] = locate(named, given);
  auto stream = families.job_for<Job>(folder).open(folder, options, arguments...);
  if (!stream) throw InputError(folder, ": the family ", families.family_of(folder).name(), " opened nothing");
  return stream;
}

/// The folder of another checkpoint that a config names.
inline std::filesystem::path resolve_name(const PipelineOptions& options, std::string_view name, hub::Files files) {
  if (options.resolve) return options.resolve(name, files);
  if (is_present(name)) return name;
  throw FileError(name,
                  ": the model needs it, and it is no folder; name a copy in the pipeline's options, or set "
                  "PipelineOptions::resolve to download it");
}

}  // namespace lamina::detail
