#pragma once

#include <algorithm>
#include <string_view>

#include <lamina/checkpoint/detail/peft.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/paths.hpp>

namespace lamina::detail {

inline constexpr std::string_view kPeftPrefix = "base_model.model.";

inline std::string without_peft_prefix(const std::string& key) {
  return key.starts_with(kPeftPrefix) ? key.substr(kPeftPrefix.size()) : key;
}

LAMINA_BODY WeightSource open_adapter(const std::filesystem::path& folder, const std::string& prefix) {
  check_folder(folder);
  const LoraConfig config = LoraConfig::from(ConfigFile::read(folder / "adapter_config.json"));
  const std::filesystem::path path = folder / "adapter_model.safetensors";
  const WeightSource stored{.origin = path.string(), .tensors = read_safetensors(path).tensors, .lora = config};
  if (stored.tensors.empty()) throw FileError(path, ": the adapter has no tensors");
  return stored.renamed([&](const std::string& key) {
    std::string name = concat(prefix, prefix.empty() ? "" : ".", without_peft_prefix(key));
    if (name.ends_with(".lora_A.weight") || name.ends_with(".lora_B.weight")) name.insert(name.rfind('.'), ".default");
    return name;
  });
}

LAMINA_BODY WeightSource with_own_adapter(WeightSource source, const std::filesystem::path& folder) {
  const auto has_pair = [](const auto& named) { return named.first.ends_with(".lora_A.default.weight"); };
  if (std::ranges::any_of(source.tensors, has_pair)) {
    const ConfigFile own = ConfigFile::read_optional(folder / "adapter_config.json");
    const ConfigFile lora = own.empty() ? ConfigFile::read_optional(folder / "config.json").child("lora_config") : own;
    if (!lora.empty()) source.lora = LoraConfig::from(lora);
  }
  const auto wrapped = [](const auto& named) { return named.first.starts_with(kPeftPrefix); };
  if (!std::ranges::all_of(source.tensors, wrapped)) return source;
  return source.renamed([](const std::string& key) { return without_peft_prefix(key); });
}

}  // namespace lamina::detail
