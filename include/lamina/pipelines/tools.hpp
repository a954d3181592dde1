#pragma once

// Checks, quantises and times a folder of any family. The families must come from the headers in pipelines/tools/,
// which add these tools to the stock ones; a program that only opens pipelines does not compile them.
#include <filesystem>
#include <string>
#include <vector>

#include <lamina/checkpoint/bind_report.hpp>
#include <lamina/pipelines/family.hpp>
#include <lamina/pipelines/options.hpp>
#include <lamina/pipelines/tools/bench_types.hpp>

namespace lamina::tools {

/// Refuses a folder that its configs alone show to be of no use to these tools, as hub::Options::check may.
void check(const Families& families, const std::filesystem::path& folder);

/// What a folder holds, and how that fits its family's model.
struct Inspection {
  std::string family;
  Index tensors = 0;
  Index bytes = 0;  ///< As stored.
  BindReport report;
};

/// Binds a folder's model to the headers of its weights, and reads no values.
Inspection inspect(const Families& families, const std::filesystem::path& folder, const PipelineOptions& options = {});

/// Saves a folder's model as the load options hold it, with any adapter merged in, and with its configs and tokenizer.
/// `output` must be new or empty, and a failure writes nothing into it. See export_weights.
void quantize(const Families& families, const std::filesystem::path& folder, const std::filesystem::path& output,
              const PipelineOptions& options);

/// The safetensors files of forward(). Each family's page names its tensors.
struct ForwardOptions {
  std::filesystem::path inputs;
  std::filesystem::path outputs;
  std::filesystem::path trace;  ///< For each layer's output; empty for none.
  Index greedy = 0;             ///< Adds this many greedy tokens or frames, with no stop rule.
};

/// Refuses inputs that forward() could not read and outputs that it could not write, and changes no file.
void check(const ForwardOptions& forward);

/// Runs a folder's model on named tensors, for comparing with another implementation. A failure writes no file,
/// except the trace of a run that NaN stops. Floats are written as they are, with a notice if one is not finite.
void forward(const Families& families, const std::filesystem::path& folder, const ForwardOptions& forward,
             const PipelineOptions& options = {});

/// Times a folder's model. Some families reset the process's record of its peak memory.
BenchReport bench(const Families& families, const std::filesystem::path& folder, const BenchOptions& work = {},
                  const PipelineOptions& options = {});

/// The names of the published sizes that bench_preset() knows, such as "qwen3-1.7b".
std::vector<std::string> presets(const Families& families);

/// Times a published size on random weights.
BenchReport bench_preset(const Families& families, const std::string& preset, const BenchOptions& work = {},
                         const PipelineOptions& options = {});

}  // namespace lamina::tools

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/tools.ipp>
#endif
