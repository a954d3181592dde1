#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include <lamina/checkpoint/load.hpp>
#include <lamina/checkpoint/lora.hpp>
#include <lamina/pipelines/detail/text_model.hpp>
#include <lamina/pipelines/options.hpp>

namespace lamina::detail {

/// The job that TextPipeline and TextEngine open. A model that is opened `beside` another shares its context.
struct TextJob {
  static constexpr std::string_view kKind = "a text model";

  std::function<std::shared_ptr<AnyTextModel>(const std::filesystem::path& folder, const PipelineOptions&,
                                              const AnyTextModel* beside)>
      open;
};

/// Says what a stream's capacity means for a model that was made for `limit` positions and has a layer of this shape.
inline void tell_of_capacity(const PipelineOptions& options, Index limit, const CacheShape& layer) {
  tell_of_excess_capacity(options, limit, layer.max_positions > 0);
  const Index capacity = options.capacity_for(limit);
  if (layer.short_capacity > 0 && capacity > layer.short_capacity) {
    tell(options.load.notice, "a context of ", capacity,
         " positions takes LongRoPE's long factors from its start; one of ", layer.short_capacity,
         " or fewer takes the short ones, as transformers does for a short text");
  }
}

template <Backend B, class Model, class Config>
std::shared_ptr<AnyTextModel> open_text_model(const std::filesystem::path& folder, const Config& config,
                                              const PipelineOptions& options, const AnyTextModel* beside) {
  Index limit = StateOptions::kEndless;
  if constexpr (requires { Index{config.max_positions}; }) limit = config.max_positions;
  const Index capacity = options.capacity_for(limit);
  CacheShape layer;
  if constexpr (requires { config.blocks.front().attention.cache_shape(); }) {
    if (!config.blocks.empty()) layer = config.blocks.front().attention.cache_shape();
  }
  tell_of_capacity(options, limit, layer);
  // The context comes first, so that a missing device is found before the weights load.
  auto ctx = TextModelOn<B>::context_for(options.context, beside);
  const std::shared_ptr<const Model> model(new Model(load<Model>(open_checkpoint(folder), config, options.load)));
  auto adapt = [model, config](const std::filesystem::path& adapter) {
    return load_adapter<B>(*model, config, adapter);
  };
  return std::make_shared<TextModelOn<B>>(std::move(ctx), model, std::move(adapt), capacity);
}

}  // namespace lamina::detail
