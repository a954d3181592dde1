#pragma once

#include <optional>
#include <string>

#include <lamina/checkpoint/weight_source.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina {

LAMINA_BODY WeightSource
WeightSource::renamed(FunctionRef<std::optional<std::string>(const std::string& key)> rename) const {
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

LAMINA_BODY WeightSource random_weights(const RandomFormat& format) {
  if (!detail::is_weight_type(format.dtype)) throw InputError("random weights cannot be ", name_of(format.dtype));
  return {
      .origin = "random weights", .gptq = format.gptq, .lora = format.lora, .invention = {{format.seed, format.dtype}}};
}

}  // namespace lamina
