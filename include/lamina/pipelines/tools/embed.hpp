#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include <lamina/pipelines/detail/text_tools.hpp>
#include <lamina/pipelines/embed_families.hpp>
#include <lamina/pipelines/tools.hpp>

namespace lamina {
namespace detail {

template <Backend B, class Model>
TensorMap forward_text_encoder(const PipelineOptions& options, const ForwardRequest& request) {
  const std::vector<TokenId> ids = request.ids("input_ids", 1);
  Context<B> ctx(options.context);
  const auto model = load<Model>(request.folder, options.load);
  const Tracer<B> tracer(ctx, request.trace);
  return {{"hidden", floats_tensor<B>(ctx, model(ctx, ids, std::array{std::ssize(ids)}))}};
}

/// Times one call on `streams` texts of `prompt_tokens` each.
template <Backend B, class Model>
tools::BenchReport bench_text_encoder(const PipelineOptions& options, const BenchRequest& request) {
  const auto config = read_config<typename Model::Config>(request.folder);
  Harness<B> harness(options, request);
  const auto model = harness.template load<Model>(open_checkpoint(request.folder), config, options.load);
  const std::vector<Index> lengths(request.streams,
                                   request.prompt_tokens.value_or(std::min<Index>(128, config.max_positions)));
  const std::vector<TokenId> ids = random_ids(request.streams * lengths[0], config.vocab_size);
  model(harness.ctx(), ids, lengths);  // Brings mapped weights into memory.
  harness.repeat([&] { harness.time("encoder", [&] { model(harness.ctx(), ids, lengths); }); });
  harness.add("encoder_s", harness.median("encoder"));
  harness.add("encoder_tokens_per_s", static_cast<double>(ids.size()) / harness.median("encoder"));
  harness.add_load_and_peak();
  return harness.report();
}

}  // namespace detail

namespace tools {

/// lamina::embed_families(), with the tools of tools.hpp.
template <class B>
Families embed_families() {
  using Model = Bert<B, AutoLinear<B>>;
  const auto add_files = [](const LoadOptions& /*options*/, const std::filesystem::path& folder,
                            const std::filesystem::path& draft) {
    detail::SentenceModules::copy_folders(folder, draft);
  };
  const detail::ToolsJob job{{},
                             detail::bind_model<Model>,
                             detail::forward_text_encoder<B, Model>,
                             detail::bench_text_encoder<B, Model>,
                             add_files};
  return {embed_family<B, Model>(Family("bert")).add(job)};
}

}  // namespace tools
}  // namespace lamina

#ifdef LAMINA_COMPILED
extern template lamina::Families lamina::tools::embed_families<lamina::Cpu>();
#endif
