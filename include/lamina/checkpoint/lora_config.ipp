#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <lamina/checkpoint/lora_config.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina {
namespace detail {

/// PiSSA, OLoRA, CorDA, LoftQ, LoRA-GA and Astra move part of the base's weights into the pair, and PEFT does not save
/// what is left. A method that is new to lamina may do so too.
inline void check_initialisation(const ConfigFile& file) {
  if (!file.is_text("init_lora_weights")) return;
  constexpr std::array<std::string_view, 5> harmless{"gaussian", "eva", "orthogonal", "mica", "nora"};
  if (std::ranges::count(harmless, file.get<std::string>("init_lora_weights")) != 0) return;
  file.refuse("init_lora_weights",
              "only gaussian, eva, orthogonal, mica and nora are known to leave the base weights alone; have PEFT "
              "convert the adapter to plain LoRA");
}

inline LoraConfig::TokenRows read_token_rows(const ConfigFile& file) {
  constexpr std::string_view field = "trainable_token_indices";
  LoraConfig::TokenRows rows;
  if (!file.is_object(field)) {
    if (file.has(field)) rows.emplace_back("", file.list<Index>(field));
    return rows;
  }
  for (const std::string& module : file.names_in(field))
    rows.emplace_back(module, file.child(field).list<Index>(module));
  return rows;
}

}  // namespace detail

LAMINA_BODY LoraConfig LoraConfig::from(const ConfigFile& file) {
  file.choice("peft_type", {"LORA"});
  file.choice("bias", {"none", "all", "lora_only"});
  for (const char* field :
       {"lora_bias", "fan_in_fan_out", "use_qalora", "use_bdlora", "arrow_config", "kasa_config", "velora_config",
        "monteclora_config", "alora_invocation_tokens", "layer_replication", "target_parameters"}) {
    file.expect_unset(field);
  }
  detail::check_initialisation(file);
  LoraConfig config{.rank = file.size("r", 8),
                    .alpha = file.get<double>("lora_alpha", 8.0),
                    .rank_stabilized = file.get<bool>("use_rslora", false),
                    .dora = file.get<bool>("use_dora", false),
                    .saved_modules = file.list<std::string>("modules_to_save"),
                    .token_rows = detail::read_token_rows(file)};
  const ConfigFile ranks = file.child("rank_pattern");
  const ConfigFile alphas = file.child("alpha_pattern");
  for (const std::string& pattern : file.names_in("rank_pattern")) {
    config.rank_patterns.emplace_back(pattern, static_cast<double>(ranks.size(pattern)));
  }
  for (const std::string& pattern : file.names_in("alpha_pattern")) {
    config.alpha_patterns.emplace_back(pattern, alphas.get<double>(pattern));
  }
  return config;
}

}  // namespace lamina
