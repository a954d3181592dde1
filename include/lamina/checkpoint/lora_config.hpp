#pragma once

#include <string>
#include <utility>
#include <vector>

#include <lamina/checkpoint/config_file.hpp>

namespace lamina {

/// The fields of PEFT's `adapter_config.json` that bear on the result.
struct LoraConfig {
  /// Regular expressions for the end of a module's name, with their values. The first match wins.
  using Patterns = std::vector<std::pair<std::string, double>>;

  Index rank = 8;
  double alpha = 8.0;
  bool rank_stabilized = false;  ///< The scale is alpha / sqrt(rank) and not alpha / rank.
  Patterns rank_patterns;
  Patterns alpha_patterns;

  /// Refuses the variants that lamina does not implement, such as DoRA.
  static LoraConfig from(const ConfigFile& file);
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/lora_config.ipp>
#endif
