#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/core/adapter.hpp>

namespace lamina {
namespace detail {

/// The value of the first pattern that matches the end of a module's name. It is a template only so that header-only
/// programs without LoRA do not compile std::regex.
template <class Text>
double pattern_value(const LoraConfig::Patterns& patterns, const Text& module, double fallback);

/// A pair that a scope has required, to be merged or kept.
struct LoraWeights {
  WeightRef a;
  WeightRef b;
  float scale;
  std::optional<WeightRef> magnitude;  ///< DoRA's length of each row. Such a pair can only be merged.

  /// W + scale B A, in float32.
  StoredTensor merged_into(const StoredTensor& dense, ThreadPool& threads) const;

  template <Backend B>
  LoraPair<B> kept(const Scope<B>& at) const {
    return {at.build_table([&] { return a.read(); }), at.build_table([&] { return b.read(); }), scale};
  }
};

/// The pair stored under a projection's prefix, if there is one.
template <Backend B>
std::optional<LoraWeights> require_lora(const Scope<B>& at, Index in, Index out) {
  using namespace peft_key;
  const PatternLookup lookup = pattern_value<std::conditional_t<Backend<B>, std::string, void>>;
  binder_of(at).pattern_lookup = lookup;
  if (!at.find(kDown) && !at.find(kUp)) return std::nullopt;
  if (at.lora() == nullptr) {
    throw ConfigError(at.source().origin, ": ", at.key(kDown),
                      " needs lora_alpha, and the folder has no adapter_config.json");
  }
  const auto [rank, scale] = pair_size(*at.lora(), at.lora_module(), lookup);
  LoraWeights weights{at.require(kDown, {rank, in}), at.require(kUp, {out, rank}), scale};
  if (at.lora()->dora) weights.magnitude = at.require(kMagnitude, {out}, {.mean = 1.0F});
  return weights;
}

/// The pairs of a PEFT folder. Whatever else would change the base is refused, but for copies of the `known` tensors.
WeightSource attachable_pairs(const std::filesystem::path& folder, const std::vector<LoraSlot>& slots,
                              const TensorMap& known);

template <Backend B>
struct AdapterBuilder {
  typename Adapter<B>::Pairs pairs;

  AdapterBuilder(Scope<B> at, const std::vector<LoraSlot>& slots) {
    for (const LoraSlot& slot : slots) {
      if (const auto weights = require_lora(at / slot.module, slot.in, slot.out))
        pairs.emplace(slot.module, weights->kept(at));
    }
  }
};

}  // namespace detail

/// Reads a PEFT folder for State::attach. Every pair must belong to one of the model's LoRALinear layers. An adapter
/// that changes the base (DoRA, saved modules, embeddings) is refused, and can only be loaded with the model.
///
/// The model may be of any type. `config` is what it was loaded with.
template <Backend B, class Model, class Config>
  requires Loadable<Model, Config>
std::shared_ptr<const Adapter<B>> load_adapter(const Model& model, const Config& config,
                                               const std::filesystem::path& folder) {
  const WeightSource nothing = random_weights();
  const LoadOptions options;
  detail::Binder binder(nothing, options);
  const Model empty(Scope<B>(binder), config);
  TensorMap known;
  if constexpr (requires { model.stored_tables(detail::StoredTables()); })
    known = model.stored_tables(detail::StoredTables());
  const auto& slots = binder.lora_slots();
  auto built = load<detail::AdapterBuilder<B>>(detail::attachable_pairs(folder, slots, known), slots);
  return std::make_shared<const Adapter<B>>(std::move(built.pairs));
}

/// The same for a model that keeps its `config()`.
template <Backend B, class Model>
std::shared_ptr<const Adapter<B>> load_adapter(const Model& model, const std::filesystem::path& folder) {
  return load_adapter<B>(model, model.config(), folder);
}

/// The same for a template whose first argument names the backend.
template <template <class...> class Family, Backend B, class... Parts>
std::shared_ptr<const Adapter<B>> load_adapter(const Family<B, Parts...>& model, const std::filesystem::path& folder) {
  return load_adapter<B>(model, model.config(), folder);
}

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/lora.ipp>
#endif
