#pragma once

#include <algorithm>
#include <optional>
#include <system_error>

#include <lamina/checkpoint/checkpoint.hpp>
#include <lamina/checkpoint/detail/saved_keys.hpp>
#include <lamina/checkpoint/save.hpp>
#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/output_file.hpp>
#include <lamina/observe/diff.hpp>
#include <lamina/pipelines/detail/tools_job.hpp>
#include <lamina/pipelines/locate.hpp>
#include <lamina/pipelines/tools.hpp>

namespace lamina::detail {

inline void check_bench_options(const tools::BenchOptions& work) {
  const auto positive = [](const char* option, auto value) {
    if (!(value > 0)) throw InputError("a benchmark's ", option, " must be positive, not ", value);
  };
  positive("prompt_tokens", work.prompt_tokens.value_or(1));
  positive("new_tokens", work.new_tokens.value_or(1));
  positive("audio_seconds", work.audio_seconds.value_or(1.0));
  positive("codebooks", work.codebooks.value_or(1));
  positive("streams", work.streams);
  positive("repeats", work.repeats);
}

/// The first tensor of floats with a NaN or an infinity, in running order if the file is a trace.
inline std::optional<std::string> first_not_finite(const TensorFile& file) {
  for (const TensorDifference& listed : compare(file, file)) {
    if (!listed.integers && !std::ranges::all_of(file.tensors.at(listed.name).floats(), is_finite)) return listed.name;
  }
  return std::nullopt;
}

inline std::string locate_nan(const Trace& trace) {
  const std::optional<std::string> layer = first_not_finite(trace.file());
  return layer ? concat("the first layer whose output is not finite is ", *layer)
               : "every traced layer is finite, so the cause lies in a codebook or in a step that is not traced";
}

}  // namespace lamina::detail

namespace lamina::tools {

LAMINA_BODY void check(const Families& families, const std::filesystem::path& folder) {
  families.check<detail::ToolsJob>(folder);
}

LAMINA_BODY Inspection inspect(const Families& families, const std::filesystem::path& folder,
                               const PipelineOptions& options) {
  const LocatedModel model = locate(folder, options);
  const auto& job = families.job_for<detail::ToolsJob>(model.folder);
  const WeightSource source = open_checkpoint(model.folder);
  Inspection found{.family = families.family_of(model.folder).name(), .tensors = std::ssize(source.tensors)};
  job.bind(model.options.load, model.folder, source, [&](const LoadOptions& load, detail::Construct construct) {
    found.report = detail::match_pass(source, load, construct);
  });
  for (const auto& [key, tensor] : source.tensors) found.bytes += tensor.info().bytes();
  return found;
}

LAMINA_BODY void quantize(const Families& families, const std::filesystem::path& folder,
                          const std::filesystem::path& output, const PipelineOptions& options) {
  detail::check_vacant(output);
  const LocatedModel model = locate(folder, options);
  const auto& job = families.job_for<detail::ToolsJob>(model.folder);
  const WeightSource source = open_checkpoint(model.folder);
  WeightSource saved;
  job.bind(model.options.load, model.folder, source, [&](const LoadOptions& load, detail::Construct construct) {
    saved.tensors = detail::export_pass(source, load, construct);
  });
  if (!detail::saved_key::any_in(saved.tensors)) {
    throw InputError(model.folder, ": there is nothing to quantise: the format asked for changes none of its matrices,",
                     " and those that are stored as integers stay as they are");
  }
  const std::filesystem::path& given = model.options.load.adapter;
  const std::filesystem::path pairs_config = (given.empty() ? model.folder : given) / "adapter_config.json";
  detail::save_folder(output, saved.tensors, SaveOptions().shard_bytes, [&](const std::filesystem::path& draft) {
    detail::copy_side_files(model.folder, draft);
    // Pairs over weights that were stored quantised stay apart.
    if (detail::has_own_pairs(saved) && detail::is_present(pairs_config))
      std::filesystem::copy_file(pairs_config, draft / pairs_config.filename());
    if (job.add_files) job.add_files(model.options.load, model.folder, draft);
  });
}

LAMINA_BODY void check(const ForwardOptions& forward) {
  const auto try_draft = [](const std::filesystem::path& path) {
    std::error_code ignored;
    // The reader of a pipe would take a trial for the end of the data.
    if (!std::filesystem::is_fifo(path, ignored)) const detail::OutputFile draft(path);
  };
  try_draft(forward.outputs);
  if (!forward.trace.empty()) try_draft(forward.trace);
  read_safetensors(forward.inputs);
}

LAMINA_BODY void forward(const Families& families, const std::filesystem::path& folder, const ForwardOptions& forward,
                         const PipelineOptions& options) {
  if (forward.greedy < 0) throw InputError("greedy is ", forward.greedy, "; expected 0 or more");
  if (!forward.trace.empty() && forward.trace != "/dev/null" &&
      forward.trace.lexically_normal() == forward.outputs.lexically_normal()) {
    throw InputError(forward.outputs, " is named for both the outputs and the trace");
  }
  // Opened first, so that a bad path fails before the work, and committed together.
  detail::OutputFile outputs(forward.outputs);
  std::optional<detail::OutputFile> trace_file;
  if (!forward.trace.empty()) trace_file.emplace(forward.trace);
  Trace trace;
  const LocatedModel model = locate(folder, options);
  const detail::ForwardRequest request{model.folder, forward.inputs, read_safetensors(forward.inputs).tensors,
                                       forward.greedy, trace_file ? &trace : nullptr};
  const auto keep_trace = [&] {
    if (!trace_file) return;
    detail::write_safetensors(*trace_file, trace.file());
    trace_file->commit();
  };
  TensorMap results;
  try {
    results = families.job_for<detail::ToolsJob>(model.folder).forward(model.options, request);
  } catch (const detail::NanError&) {
    if (!trace_file) throw;
    keep_trace();
    throw detail::NanError("no id can be chosen from NaN, so only the trace is written; ", detail::locate_nan(trace));
  }
  detail::write_safetensors(outputs, {results});
  keep_trace();
  outputs.commit();
  if (const auto name = detail::first_not_finite({results})) {
    detail::tell(options.load.notice, "the output ", *name, " holds a NaN or an infinity; ",
                 trace_file ? detail::locate_nan(trace) : "--trace names the first layer that gives one");
  }
}

LAMINA_BODY BenchReport bench(const Families& families, const std::filesystem::path& folder, const BenchOptions& work,
                              const PipelineOptions& options) {
  detail::check_bench_options(work);
  const LocatedModel model = locate(folder, options);
  return families.job_for<detail::ToolsJob>(model.folder).bench(model.options, {work, "", model.folder});
}

LAMINA_BODY std::vector<std::string> presets(const Families& families) {
  std::vector<std::string> names;
  for (const Family& family : families.all()) {
    const auto* job = family.find<detail::ToolsJob>();
    if (job != nullptr) names.insert(names.end(), job->presets.begin(), job->presets.end());
  }
  std::ranges::sort(names);
  return names;
}

LAMINA_BODY BenchReport bench_preset(const Families& families, const std::string& preset, const BenchOptions& work,
                                     const PipelineOptions& options) {
  detail::check_bench_options(work);
  for (const Family& family : families.all()) {
    const auto* job = family.find<detail::ToolsJob>();
    if (job != nullptr && std::ranges::count(job->presets, preset) != 0) return job->bench(options, {work, preset});
  }
  std::string known;
  for (const std::string& name : presets(families)) known += " " + name;
  throw InputError(preset, " is no preset; the presets are", known);
}

}  // namespace lamina::tools
