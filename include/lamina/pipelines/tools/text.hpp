#pragma once

#include <filesystem>
#include <optional>

#include <lamina/pipelines/detail/text_tools.hpp>
#include <lamina/pipelines/text_families.hpp>
#include <lamina/pipelines/tools.hpp>

namespace lamina {
namespace detail {

template <Backend B, class Model>
ToolsJob text_tools(const StockTextFamily<Model>& stock) {
  const std::optional<TextPreset> preset = text_preset_of(stock.family.name());
  ToolsJob job;
  if (preset) job.presets = {preset->name};
  job.bind = [stock](const LoadOptions& options, const std::filesystem::path& folder, const WeightSource& /*source*/,
                     UseModel use) {
    const auto config = stock.config_in(folder);
    use(options, constructor_of<Model>(config));
  };
  job.add_files = add_adapter_files;
  job.forward = [stock](const PipelineOptions& options, const ForwardRequest& request) {
    return forward_text<B, Model>(options, request, stock.config_in(request.folder));
  };
  job.bench = [stock, size = preset.value_or(TextPreset{})](const PipelineOptions& options,
                                                            const BenchRequest& request) {
    const auto config =
        request.preset.empty() ? stock.config_in(request.folder) : stock.parse(ConfigFile::parse(size.config));
    return bench_text<B, Model>(options, request, config, request.weights(size.dtype, size.gptq));
  };
  return job;
}

}  // namespace detail

namespace tools {

/// lamina::text_families(), with the tools of tools.hpp.
template <class B>
Families text_families() {
  Families families;
  detail::for_each_stock_text_family<B>(
      [&](const auto& stock) { families.add(detail::with_text_job<B>(stock).add(detail::text_tools<B>(stock))); });
  return families;
}

}  // namespace tools
}  // namespace lamina

#ifdef LAMINA_COMPILED
extern template lamina::Families lamina::tools::text_families<lamina::Cpu>();
#endif
