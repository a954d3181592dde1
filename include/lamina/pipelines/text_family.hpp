#pragma once

#include <concepts>
#include <filesystem>
#include <string>
#include <utility>

#include <lamina/checkpoint/load.hpp>
#include <lamina/pipelines/detail/config_check.hpp>
#include <lamina/pipelines/detail/text_job.hpp>
#include <lamina/pipelines/family.hpp>

namespace lamina {

/// `family`, able to open as a TextPipeline or a TextEngine with this model type. The config is read as read_config()
/// does. Its `max_positions`, if it has that member, bounds the default capacity.
template <Backend B, TextModel<B> Model, class Config = typename Model::Config>
  requires Loadable<Model, Config>
Family text_family(Family family) {
  const auto open = [](const std::filesystem::path& folder, const PipelineOptions& options,
                       const detail::AnyTextModel* beside) {
    return detail::open_text_model<B, Model>(folder, read_config<Config>(folder), options, beside);
  };
  family.add(detail::TextJob{open}).check_with(detail::check_configs<Config>);
  return family;
}

/// The same for the folders whose config has this `model_type`.
template <Backend B, TextModel<B> Model, class Config = typename Model::Config>
  requires Loadable<Model, Config>
Family text_family(std::string model_type) {
  return text_family<B, Model, Config>(Family(std::move(model_type)));
}

}  // namespace lamina
