#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include <lamina/checkpoint/detail/peft.hpp>
#include <lamina/pipelines/options.hpp>

namespace lamina {

/// The folder that a pipeline opens, and its options.
struct LocatedModel {
  std::filesystem::path folder;
  PipelineOptions options;
};

/// The arguments as they are, or for an adapter alone its base, with the adapter in the options.
/// PipelineOptions::resolve may download the base. Every pipeline calls this; call it first only to learn the family.
inline LocatedModel locate(const std::filesystem::path& folder, const PipelineOptions& options) {
  detail::FindBase find_base;
  if (options.resolve) find_base = [&](const std::string& name) { return options.resolve(name, hub::Files::model); };
  detail::ModelFolder model = detail::locate_model(folder, options.load, find_base);
  LocatedModel located{std::move(model.folder), options};
  located.options.load = std::move(model.options);
  return located;
}

}  // namespace lamina
