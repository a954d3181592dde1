#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <memory>
#include <optional>
#include <regex>
#include <string>
#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/core/adapter.hpp>

namespace lamina {
namespace detail {

/// A template only so that programs without LoRA do not pay for compiling std::regex.
template <class Text>
double pattern_value(const LoraConfig::Patterns& patterns, const Text& module, double fallback) {
  for (const auto& [pattern, value] : patterns) {
    try {
      if (pattern.size() > 1000) throw std::regex_error(std::regex_constants::error_complexity);
      if (std::regex_match(module, std::basic_regex<typename Text::value_type>("(.*\\.)?(" + pattern + ")")))
        return value;
    } catch (const std::regex_error& error) {
      throw ConfigError("the adapter's pattern \"", pattern.substr(0, 80), "\" cannot be used: ", error.what());
    }
  }
  return fallback;
}

/// A pair that a scope has required, to be merged or kept.
struct LoraWeights {
  WeightRef a;
  WeightRef b;
  float scale;

  /// W + scale B A, in float32.
  StoredTensor merged_into(const StoredTensor& dense, ThreadPool& threads) const {
    constexpr Index run = 64;
    const Index rank = a.info().shape[0];
    const Index in = dense.shape()[1];
    std::vector<float> down = a.read().floats();
    down.resize(down.size() + run);
    const std::vector<float> up = b.read().floats();
    const auto merge_row = [&](Index row, float* out) {
      dense.read(row * in, {out, static_cast<std::size_t>(in)});
      for (Index col = 0; col < in; col += run) {
        std::array<float, run> sum{};
        for (Index r = 0; r < rank; ++r) {
          for (Index at = 0; at < run; ++at) sum[at] += up[row * rank + r] * down[r * in + col + at];
        }
        for (Index at = 0; at < std::min(run, in - col); ++at) out[col + at] += scale * sum[at];
      }
    };
    StoredTensor merged({DType::f32, dense.shape()}, [&](std::span<std::byte> bytes) {
      threads.run(ceil_div(dense.shape()[0], run), [&](Index task, int /*thread*/) {
        for (Index row = task * run; row < std::min(dense.shape()[0], (task + 1) * run); ++row) {
          merge_row(row, reinterpret_cast<float*>(bytes.data()) + row * in);
        }
      });
    });
    dense.release();
    return merged;
  }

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
