#pragma once

#include <string>

#include <lamina/checkpoint/lora_config.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina {

LAMINA_BODY LoraConfig LoraConfig::from(const ConfigFile& file) {
  file.choice("peft_type", {"LORA"});
  file.choice("bias", {"none"});
  for (const char* field :
       {"use_dora", "lora_bias", "fan_in_fan_out", "modules_to_save", "use_qalora", "arrow_config",
        "alora_invocation_tokens", "layer_replication", "target_parameters", "trainable_token_indices"}) {
    file.expect_unset(field);
  }
  const std::string start = file.is_text("init_lora_weights") ? file.get<std::string>("init_lora_weights") : "";
  for (const char* method : {"pissa", "olora", "corda", "loftq"}) {
    if (start.starts_with(method)) {
      file.refuse("init_lora_weights", "that method changes the base weights too; have PEFT convert it to plain LoRA");
    }
  }
  LoraConfig config{file.size("r", 8), file.get<double>("lora_alpha", 8.0), file.get<bool>("use_rslora", false)};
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
