#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/checkpoint/gptq_config.hpp>
#include <lamina/checkpoint/lora_config.hpp>
#include <lamina/checkpoint/safetensors.hpp>
#include <lamina/core/function_ref.hpp>

namespace lamina {

/// Where a model's weights come from: a table of stored tensors, or a seed from which any tensor is invented.
/// See open_checkpoint and random_weights. Copies share the tensors' bytes.
struct WeightSource {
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

  /// The same tensors under other keys. Those for which `rename` gives nothing are dropped.
  WeightSource renamed(FunctionRef<std::optional<std::string>(const std::string& key)> rename) const {
    WeightSource result = *this;
    result.tensors.clear();
    result.aliases.clear();
    for (const auto& [key, tensor] : tensors) {
      const std::optional<std::string> name = rename(key);
      if (name && !result.tensors.emplace(*name, tensor).second)
        throw InputError(origin, ": two keys would both be ", *name);
    }
    for (const auto& [alias, key] : aliases) {
      const std::optional<std::string> name = rename(alias);
      const std::optional<std::string> target = rename(key);
      if (name && target) result.aliases.emplace(*name, *target);
      if (name && !target) result.tensors.emplace(*name, tensors.at(key));
    }
    return result;
  }
};

/// The checkpoint that random weights and dry runs stand in for.
struct RandomFormat {
  std::uint64_t seed = 0;
  DType dtype = DType::bf16;
  std::optional<GptqConfig> gptq;  ///< Makes each GPTQLinear inside a numbered block a quantised one.
  std::optional<LoraConfig> lora;  ///< Gives each LoRALinear inside a numbered block a pair, in PEFT's wrapped layout.
};

/// Weights that depend only on the seed and their key, scaled so that activations keep their size.
inline WeightSource random_weights(const RandomFormat& format = {}) {
  if (!detail::is_weight_type(format.dtype)) throw InputError("random weights cannot be ", name_of(format.dtype));
  return {
      .origin = "random weights", .gptq = format.gptq, .lora = format.lora, .invention = {{format.seed, format.dtype}}};
}

}  // namespace lamina
