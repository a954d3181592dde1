#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include <lamina/checkpoint/detail/peft.hpp>
#include <lamina/pipelines/options.hpp>

namespace lamina::detail {

/// The folder that a pipeline opens, and its options.
struct LocatedModel {
  std::filesystem::path folder;
  PipelineOptions options;
};

/// The arguments as they are, or for an adapter alone its base, which PipelineOptions::resolve may download.
inline LocatedModel locate(const std::filesystem::path& folder, const PipelineOptions& options) {
  FindBase find_base;
  if (options.resolve) find_base = [&](const std::string& name) { return options.resolve(name, hub::Files::model); };
  ModelFolder model = locate_model(folder, options.load, find_base);
  LocatedModel located{std::move(model.folder), options};
  located.options.load = std::move(model.options);
  return located;
}

}  // namespace lamina::detail
