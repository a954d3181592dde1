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

  /// The ends of tables' names, with the ids of their rows that were trained. An empty name stands for any table.
  using TokenRows = std::vector<std::pair<std::string, std::vector<Index>>>;

  Index rank = 8;
  double alpha = 8.0;
  bool rank_stabilized = false;  ///< The scale is alpha / sqrt(rank) and not alpha / rank.
  Patterns rank_patterns;
  Patterns alpha_patterns;
  bool dora = false;                       ///< Each pair comes with the lengths that the merged weights are scaled to.
  std::vector<std::string> saved_modules;  ///< The ends of the names of modules that were trained whole.
  TokenRows token_rows;

  /// Refuses the variants that lamina does not implement, and initialisations that change the base, such as PiSSA.
  static LoraConfig from(const ConfigFile& file);
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/lora_config.ipp>
#endif
