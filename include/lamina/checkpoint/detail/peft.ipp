#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include <lamina/checkpoint/detail/peft.hpp>
#include <lamina/checkpoint/detail/weight_file.hpp>
#include <lamina/checkpoint/detail/weight_file_names.hpp>
#include <lamina/checkpoint/detail/wrapper_keys.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/paths.hpp>
#include <lamina/core/detail/strings.hpp>

namespace lamina::detail {

inline constexpr std::string_view kPeftPrefix = "base_model.model.";

inline std::string without_peft_prefix(const std::string& key) {
  return key.starts_with(kPeftPrefix) ? key.substr(kPeftPrefix.size()) : key;
}

/// Empty if the folder has none.
inline std::filesystem::path find_adapter_weights(const std::filesystem::path& folder) {
  for (const std::string_view name : kAdapterWeightFiles) {
    if (is_present(folder / name)) return folder / name;
  }
  return {};
}

/// A saved adapter leaves its name, "default", out of its keys, and DoRA's ".weight".
inline std::optional<std::string> as_addition(const std::string& key) {
  using namespace peft_key;
  for (const std::string_view part : {kDown, kUp, kTableDown, kTableUp, kMagnitude, kTokenRows}) {
    const std::string unnamed = replace_all(part, ".default", "");
    for (const std::string& spelling : {std::string(part), unnamed, replace_all(unnamed, ".weight", "")}) {
      if (key.ends_with("." + spelling)) return concat(key.substr(0, key.size() - spelling.size()), part);
    }
  }
  return std::nullopt;
}

/// The key without any of the wrappers' own members.
inline std::string without_members(std::string key, std::initializer_list<std::string_view> members) {
  for (const std::string_view member : members) key = replace_all(key, concat('.', member, '.'), ".");
  return key;
}

/// PEFT saves each module whose name ends in one of `modules_to_save`, with all that is under it.
inline bool in_saved_module(const LoraConfig& config, std::string_view key) {
  return std::ranges::any_of(config.saved_modules, [&](const std::string& name) { return contains(key, name + "."); });
}

LAMINA_BODY PeftAdapter open_adapter(const std::filesystem::path& folder, const std::string& prefix) {
  check_folder(folder);
  const LoraConfig config = LoraConfig::from(ConfigFile::read(folder / "adapter_config.json"));
  const std::filesystem::path path = find_adapter_weights(folder);
  if (path.empty())
    throw FileError(folder, ": found neither ", kAdapterWeightFiles[0], " nor ", kAdapterWeightFiles[1]);
  PeftAdapter adapter{path.string(), config};
  const TensorMap stored = read_weight_file(path).tensors;
  if (stored.empty()) throw FileError(path, ": the adapter has no tensors");
  for (const auto& [name, tensor] : stored) {
    const std::string key = concat(prefix, prefix.empty() ? "" : ".", without_peft_prefix(without_wrappers(name)));
    const std::string of_base = without_members(key, {"token_adapter.base_layer", "base_layer", "original_module"});
    const std::string of_copy = without_members(key, {"modules_to_save.default", "modules_to_save"});
    if (const std::optional<std::string> addition = as_addition(key)) {
      if (!adapter.additions.emplace(*addition, tensor).second)
        throw FileError(path, ": two keys are both ", *addition);
    } else if (of_base != key) {
      adapter.overwrites.emplace(of_base, tensor);
    } else if (of_copy != key) {
      adapter.saved.emplace(of_copy, tensor);
    } else {
      (in_saved_module(config, key) ? adapter.saved : adapter.overwrites)[key] = tensor;
    }
  }
  return adapter;
}

LAMINA_BODY bool has_own_pairs(const WeightSource& source) {
  return std::ranges::any_of(source.tensors, [](const auto& named) {
    return named.first.ends_with(peft_key::kDown) || named.first.ends_with(peft_key::kTableDown);
  });
}

/// A wrapped model's state holds each saved module twice, as it was and as it was trained. Tables are unwrapped too,
/// since no layer takes their pairs.
inline WeightSource with_trained_modules(const WeightSource& source) {
  return source.renamed([&](const std::string& key) -> std::optional<std::string> {
    const std::string module = key.substr(0, key.rfind("base_layer."));
    if (source.tensors.contains(concat(module, peft_key::kTableDown))) return without_members(key, {"base_layer"});
    if (contains(key, ".original_module.")) return std::nullopt;
    return without_members(key, {"modules_to_save.default", "token_adapter.base_layer"});
  });
}

LAMINA_BODY WeightSource with_own_adapter(WeightSource source, const std::filesystem::path& folder) {
  const bool has_config = is_present(folder / "adapter_config.json");
  const std::filesystem::path weights = find_adapter_weights(folder);
  if (has_own_pairs(source)) {
    const ConfigFile own = ConfigFile::read_optional(folder / "adapter_config.json");
    const ConfigFile lora = own.empty() ? ConfigFile::read_optional(folder / "config.json").child("lora_config") : own;
    if (!lora.empty()) source.lora = LoraConfig::from(lora);
    source = with_trained_modules(source);
    if (!weights.empty())
      source.notices.push_back(concat(weights, " is not used, as the weights hold their own pairs"));
  } else if (has_config && !weights.empty()) {
    source.adapter = folder;
  } else if (has_config || !weights.empty()) {
    source.notices.push_back(concat(folder, " holds half an adapter, which is not used: there is no ",
                                    has_config ? "adapter_model.safetensors" : "adapter_config.json"));
  }
  const auto wrapped = [](const auto& named) { return named.first.starts_with(kPeftPrefix); };
  if (!std::ranges::all_of(source.tensors, wrapped)) return source;
  return source.renamed([](const std::string& key) { return without_peft_prefix(key); });
}

/// A trainer leaves other tensor files beside an adapter, so one with an unusual name counts only beside a config.
inline bool has_base_weights(const std::filesystem::path& folder) {
  if (std::ranges::any_of(kWeightFiles, [&](std::string_view name) { return is_present(folder / name); })) return true;
  if (!is_present(folder / "config.json")) return false;
  std::error_code ignored;
  return std::ranges::any_of(std::filesystem::directory_iterator(folder, ignored), [](const auto& entry) {
    const std::filesystem::path name = entry.path().filename();
    if (name.native().starts_with('.') || name == kAdapterWeightFiles[0]) return false;
    return name.extension() == ".safetensors" || name.extension() == ".ckpt";
  });
}

LAMINA_BODY ModelFolder locate_model(const std::filesystem::path& folder, const LoadOptions& options,
                                     const FindBase& find_base) {
  if (!is_present(folder / "adapter_config.json") || has_base_weights(folder)) return {folder, options};
  if (!options.adapter.empty()) throw InputError(folder, " is an adapter itself, so it cannot take ", options.adapter);
  const ConfigFile config = ConfigFile::read(folder / "adapter_config.json");
  LoraConfig::from(config);  // An adapter that will be refused is not worth the base's download.
  const auto base = config.get<std::string>("base_model_name_or_path", "");
  ModelFolder model{base, options};
  model.options.adapter = folder;
  if (is_present(base)) return model;
  const auto fail = [&](std::string_view cause) {
    throw FileError(folder, " holds an adapter, whose base_model_name_or_path is \"", base, "\": ", cause,
                    "; give the base as the model, and this folder as its adapter");
  };
  if (base.empty() || !find_base) fail("there is no such folder");
  if (config.get<std::string>("revision", "main") != "main") {
    tell(options.notice, config.where("revision"),
         " is not followed, as in transformers; the base is at its main revision");
  }
  try {
    model.folder = find_base(base);
  } catch (const FileError& error) {
    fail(error.what());
  }
  return model;
}

}  // namespace lamina::detail
