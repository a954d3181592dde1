#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/bind_report.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/checkpoint/weight_source.hpp>
#include <lamina/observe/trace.hpp>
#include <lamina/pipelines/options.hpp>
#include <lamina/pipelines/tools/bench_types.hpp>

namespace lamina::detail {

/// What tools::forward asks of a family.
struct ForwardRequest {
  std::filesystem::path folder;
  std::filesystem::path inputs_path;
  TensorMap inputs;
  Index greedy = 0;
  Trace* trace = nullptr;  ///< For a Tracer.

  bool has(const std::string& name) const { return inputs.contains(name); }

  /// An input with its leading dimensions of 1 dropped, down to `rank`. Anything else is refused.
  Shape shape(const std::string& name, std::size_t rank) const;
  std::vector<float> floats(const std::string& name, std::size_t rank) const;
  std::vector<TokenId> ids(const std::string& name, std::size_t rank) const;
};

/// Ids as an I64 output.
StoredTensor ids_tensor(Shape shape, const std::vector<TokenId>& ids);

/// A backend's tensor as an F32 output.
template <Backend B>
StoredTensor floats_tensor(Context<B>& ctx, View<B> x) {
  return {{x.rows(), x.cols()}, ctx.download(x)};
}

/// What tools::bench asks of a family.
struct BenchRequest : tools::BenchOptions {
  std::string preset;            ///< Empty for a folder.
  std::filesystem::path folder;  ///< Empty for a preset.

  /// The folder's weights, or for a preset random ones of this type.
  WeightSource weights(DType dtype, const std::optional<GptqConfig>& gptq = {}) const;

  /// The folder's config, or for a preset that of an empty file, whose defaults must be the published sizes.
  template <class Config>
  Config config() const {
    return preset.empty() ? read_config<Config>(folder) : Config::from({});
  }
};

/// Runs passes of a model's constructor, with the options that the model needs.
using UseModel = FunctionRef<void(const LoadOptions& options, Construct construct)>;

/// ToolsJob::bind for a model that reads its own config.
template <class Model>
void bind_model(const LoadOptions& options, const std::filesystem::path& folder, const WeightSource& /*source*/,
                UseModel use) {
  const auto config = read_config<typename Model::Config>(folder);
  use(options, constructor_of<Model>(config));
}

/// The job behind the functions of tools.hpp.
struct ToolsJob {
  static constexpr std::string_view kKind = "a family with tools";

  std::vector<std::string> presets;
  std::function<void(const LoadOptions&, const std::filesystem::path& folder, const WeightSource&, UseModel)> bind;
  std::function<TensorMap(const PipelineOptions&, const ForwardRequest&)> forward;
  std::function<tools::BenchReport(const PipelineOptions&, const BenchRequest&)> bench;
  /// May be empty. Completes the draft of a quantised folder, which has the model's own configs and tokenizer.
  std::function<void(const LoadOptions&, const std::filesystem::path& folder, const std::filesystem::path& draft)>
      add_files;
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/detail/tools_job.ipp>
#endif
