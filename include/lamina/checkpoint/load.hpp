#pragma once

#include <concepts>
#include <filesystem>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <lamina/checkpoint/checkpoint.hpp>
#include <lamina/checkpoint/detail/adapted.hpp>
#include <lamina/checkpoint/detail/peft.hpp>
#include <lamina/checkpoint/scope.hpp>

namespace lamina {
namespace detail {

/// Becomes the scope of whichever backend a constructor takes.
struct AnyScope {
  Binder& binder;

  template <Backend B>
  operator Scope<B>() const {
    return Scope<B>(binder);
  }
};

/// The first pass alone, over the source and the options' adapter.
BindReport match_pass(const WeightSource& source, const LoadOptions& options, Construct construct);

/// The first pass and, if the keys fit, the second. `exported` may be null.
void both_passes(const WeightSource& source, const LoadOptions& options, Export* exported, Construct construct);

/// A Construct for passes that keep no model.
template <class Model, class Config>
auto constructor_of(const Config& config) {
  return [&config](Binder& binder) { const Model empty(AnyScope{binder}, config); };
}

template <class Model, class Config>
Model build(const WeightSource& source, const Config& config, const LoadOptions& options) {
  std::optional<std::remove_const_t<Model>> model;
  both_passes(source, options, nullptr, [&](Binder& binder) { model.emplace(AnyScope{binder}, config); });
  return std::move(*model);
}

}  // namespace detail

/// A model or a layer: something constructed from a Scope and a config or options.
template <class Model, class Config>
concept Loadable = std::constructible_from<Model, detail::AnyScope, const Config&>;

/// A model's config from its folder: by `Config::read(folder)` if there is one, and else from `config.json`.
template <class Config>
Config read_config(const std::filesystem::path& folder) {
  detail::check_folder(folder);
  if constexpr (requires { Config::read(folder); }) {
    return Config::read(folder);
  } else {
    return Config::from(ConfigFile::read(folder / "config.json"));
  }
}

/// Matches a model's keys with a source's headers, and reads no values.
template <class Model, class Config>
  requires Loadable<Model, Config>
BindReport match_keys(const WeightSource& source, const Config& config, const LoadOptions& options = {}) {
  return detail::match_pass(source, options, detail::constructor_of<Model>(config));
}

/// The keys and shapes that a model needs from a checkpoint of the given format.
template <class Model, class Config>
  requires Loadable<Model, Config>
std::vector<BindReport::Binding> dry_run(const Config& config, const RandomFormat& format = {}) {
  return match_keys<Model>(random_weights(format), config).bound;
}

/// Builds a model or a layer, or throws one BindError with every missing, mismatched and unused key.
template <class Model, class Config>
  requires Loadable<Model, Config>
Model load(const WeightSource& source, const Config& config, const LoadOptions& options = {}) {
  return detail::build<Model>(source, config, options);
}

/// Loads a Hugging Face folder as it is. An adapter alone will do if its `base_model_name_or_path` is a folder.
template <class Model>
  requires Loadable<Model, typename Model::Config>
Model load(const std::filesystem::path& folder, const LoadOptions& options = {}) {
  const detail::ModelFolder model = detail::locate_model(folder, options);
  const auto config = read_config<typename Model::Config>(model.folder);
  return load<Model>(open_checkpoint(model.folder), config, model.options);
}

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/load.ipp>
#endif
