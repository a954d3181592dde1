#pragma once

#include <cmath>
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
  constexpr std::string_view a = "lora_A.default.weight";
  constexpr std::string_view b = "lora_B.default.weight";
  if (!at.find(a) && !at.find(b)) return std::nullopt;
  if (at.lora() == nullptr) {
    throw ConfigError(at.source().origin, ": ", at.key(a),
                      " needs lora_alpha, and the folder has no adapter_config.json");
  }
  const LoraConfig& config = *at.lora();
  std::conditional_t<Backend<B>, std::string, void> module = at.lora_module();
  const double rank = pattern_value(config.rank_patterns, module, static_cast<double>(config.rank));
  const double alpha = pattern_value(config.alpha_patterns, module, config.alpha);
  return LoraWeights{at.require(a, {static_cast<Index>(rank), in}), at.require(b, {out, static_cast<Index>(rank)}),
                     static_cast<float>(alpha / (config.rank_stabilized ? std::sqrt(rank) : rank))};
}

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

/// Reads a PEFT folder for State::attach. Every pair must belong to one of the model's LoRALinear layers.
template <template <class...> class Family, Backend B, class... Parts>
std::shared_ptr<const Adapter<B>> load_adapter(const Family<B, Parts...>& model, const std::filesystem::path& folder) {
  const WeightSource nothing = random_weights();
  const LoadOptions options;
  detail::Binder binder(nothing, options);
  const Family<B, Parts...> empty(Scope<B>(binder), model.config());
  auto built = load<detail::AdapterBuilder<B>>(detail::open_adapter(folder, ""), binder.lora_slots());
  return std::make_shared<const Adapter<B>>(std::move(built.pairs));
}

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/lora.ipp>
#endif
