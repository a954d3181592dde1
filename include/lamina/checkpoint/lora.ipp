#pragma once

#include <regex>
#include <utility>

#include <lamina/checkpoint/detail/key_prefixes.hpp>
#include <lamina/checkpoint/lora.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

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

LAMINA_BODY StoredTensor LoraWeights::merged_into(const StoredTensor& dense, ThreadPool& threads) const {
  LowRankUpdate update{b.read().floats(), a.read().floats(), scale};
  if (magnitude) update.row_lengths = magnitude->read().floats();
  return update.added_to(dense, threads);
}

LAMINA_BODY WeightSource attachable_pairs(const std::filesystem::path& folder, const std::vector<LoraSlot>& slots,
                                          const TensorMap& known) {
  PeftAdapter adapter = open_adapter(folder, "");
  std::vector<std::string> modules;
  for (const LoraSlot& slot : slots) modules.push_back(slot.module + ".");
  add_backbone_prefix(adapter, modules, "");
  const auto refuse = [&](const auto&... cause) {
    throw ConfigError(adapter.origin, ": ", cause...,
                      ", so the adapter cannot be attached to a state; load the model with it as LoadOptions::adapter");
  };
  if (adapter.config.dora) refuse("use_dora rescales the base's weights");
  if (!adapter.config.saved_modules.empty()) refuse("modules_to_save replaces ", adapter.config.saved_modules[0]);
  if (!adapter.saved.empty()) refuse("it replaces the base's ", adapter.saved.begin()->first);
  for (const auto& [key, tensor] : adapter.overwrites) {
    if (!known.contains(key) || !is_copy(tensor, known.at(key), true)) refuse("it replaces the base's ", key);
  }
  for (const auto& [key, tensor] : adapter.additions) {
    if (key.ends_with(peft_key::kTableDown) || key.ends_with(peft_key::kTokenRows)) refuse(key, " changes a table");
  }
  return {.origin = adapter.origin, .tensors = std::move(adapter.additions), .lora = adapter.config};
}

}  // namespace lamina::detail
