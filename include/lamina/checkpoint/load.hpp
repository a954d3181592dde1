#pragma once

#include <concepts>
#include <filesystem>
#include <utility>

#include <lamina/checkpoint/checkpoint.hpp>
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

inline WeightSource with_adapter(WeightSource source, const LoadOptions& options) {
  if (options.adapter.empty()) return source;
  WeightSource adapter = open_adapter(options.adapter, options.prefix);
  for (const auto& [key, tensor] : source.tensors) {
    if (key.ends_with(".lora_A.default.weight")) {
      throw InputError(source.origin, " has LoRA pairs of its own, so another adapter must be attached to a state");
    }
  }
  source.tensors.merge(adapter.tensors);
  // What is left over has a key of the base's. PEFT may save the embeddings with an adapter, changed or not.
  for (const auto& [key, tensor] : adapter.tensors) {
    const StoredTensor& own = source.tensors.at(key);
    if (tensor.shape() != own.shape() || tensor.floats() != own.floats()) {
      throw FileError(adapter.origin, ": ", key,
                      " replaces a weight of the base model, which lamina does not implement");
    }
  }
  source.origin += concat(" with ", options.adapter);
  source.lora = adapter.lora;
  return source;
}

template <class Model, class Config>
BindReport first_pass(const WeightSource& source, const Config& config, const LoadOptions& options) {
  Binder binder(source, options);
  const Model empty(AnyScope{binder}, config);
  BindReport report = binder.report();
  if (report.missing.empty() && report.mismatched.empty()) binder.check_weight_rules();
  return report;
}

template <class Model, class Config>
Model build(const WeightSource& source, const Config& config, const LoadOptions& options,
            TensorMap* exported = nullptr) {
  const WeightSource whole = with_adapter(source, options);
  BindReport plan = first_pass<Model>(whole, config, options);
  if (options.allow_unused) plan.unused.clear();
  if (!plan.ok()) throw BindError(whole.origin, std::move(plan));
  Binder binder(whole, options, plan, exported);
  Model model(AnyScope{binder}, config);
  binder.finish_progress();
  return model;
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
  return detail::first_pass<Model>(detail::with_adapter(source, options), config, options);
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

/// Loads a Hugging Face folder as it is.
template <class Model>
  requires Loadable<Model, typename Model::Config>
Model load(const std::filesystem::path& folder, const LoadOptions& options = {}) {
  const auto config = read_config<typename Model::Config>(folder);
  return load<Model>(open_checkpoint(folder), config, options);
}

}  // namespace lamina
