#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <lamina/checkpoint/config_file.hpp>

namespace lamina {

/// What a GPTQ checkpoint's tensors cannot say for themselves. The tensors decide which linears are quantised, and
/// with how many bits and groups.
struct GptqConfig {
  int bits = 4;            ///< Of invented weights only.
  Index group_size = 128;  ///< Used where g_idx is not stored; -1 for one group, 0 if unknown.
  bool symmetric = true;
  bool act_order = false;      ///< desc_act without static_groups: the groups are shuffled.
  bool zeros_less_one = true;  ///< The format "gptq"; false for "gptq_v2".
  int gptqmodel_version = -1;  ///< The major version of GPTQModel if it wrote the file; it subtracts by whole words.
  std::string file_base_name;  ///< AutoGPTQ's name for the weights file.
};

}  // namespace lamina
