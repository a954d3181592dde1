#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/checkpoint/detail/quantisation.hpp>
#include <lamina/checkpoint/gptq_config.hpp>
#include <lamina/checkpoint/lora_config.hpp>
#include <lamina/checkpoint/safetensors.hpp>
#include <lamina/core/function_ref.hpp>

namespace lamina {

/// Where a model's weights come from: a table of stored tensors, or a seed from which any tensor is invented.
/// See open_checkpoint and random_weights. Copies share the tensors' bytes.
struct WeightSource {
  /// What random weights are made from.
  struct Invention {
    std::uint64_t seed = 0;
    DType dtype = DType::bf16;
  };

  std::string origin = "the weights";  ///< Stands for the source in errors.
  TensorMap tensors;
  StringMap aliases;   ///< From a key that is not stored to the stored key with its values.
  StringMap metadata;  ///< Of the shards and the index; values that are not strings are JSON text.
  std::optional<GptqConfig> gptq;
  std::optional<LoraConfig> lora;  ///< Describes the `lora_A` and `lora_B` tensors.
  std::optional<Invention> invention;
  std::filesystem::path adapter;     ///< A PEFT folder that `load` applies, unless LoadOptions::adapter names one.
  std::vector<std::string> notices;  ///< What `load` passes on to LoadOptions::notice.
  detail::Quantisation
      quantisation;  ///< Set by open_checkpoint, for the quantised formats that `gptq` cannot describe.

  /// The same tensors under other keys. Those for which `rename` gives nothing are dropped.
  WeightSource renamed(FunctionRef<std::optional<std::string>(const std::string& key)> rename) const;
};

/// The checkpoint that random weights and dry runs stand in for.
struct RandomFormat {
  std::uint64_t seed = 0;
  DType dtype = DType::bf16;
  std::optional<GptqConfig> gptq;  ///< Makes each GPTQLinear inside a numbered block a quantised one.
  std::optional<LoraConfig> lora;  ///< Gives each LoRALinear inside a numbered block a pair, in PEFT's wrapped layout.
};

/// Weights that depend only on the seed and their key, scaled so that activations keep their size.
WeightSource random_weights(const RandomFormat& format = {});

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/weight_source.ipp>
#endif
