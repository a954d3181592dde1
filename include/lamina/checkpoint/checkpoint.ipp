#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <lamina/checkpoint/checkpoint.hpp>
#include <lamina/checkpoint/detail/key_prefixes.hpp>
#include <lamina/checkpoint/detail/peft.hpp>
#include <lamina/checkpoint/detail/shard_index.hpp>
#include <lamina/checkpoint/detail/weight_file.hpp>
#include <lamina/checkpoint/detail/weight_file_names.hpp>
#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina {
namespace detail {

/// The file that `config.json` names as its weights, which transformers then reads in place of the usual ones.
inline std::optional<std::string> weights_named_by_config(const std::filesystem::path& folder) {
  const ConfigFile config = ConfigFile::read_optional(folder / "config.json");
  if (!config.is_text(kWeightsField)) return std::nullopt;
  const auto name = config.get<std::string>(kWeightsField);
  if (!is_shard_name(name) && !is_shard_name(name, ".safetensors.index.json")) {
    config.refuse(kWeightsField, "expected a safetensors file or its index, inside the folder");
  }
  return name;
}

/// The single file or the index. Other weight files are never merged in. A lone one is taken if it is GPTQ's or a
/// `.ckpt`, as the tools that write those name them freely.
inline std::filesystem::path find_weights(const std::filesystem::path& folder, const std::optional<GptqConfig>& gptq) {
  std::vector<std::string> stems;
  if (gptq && is_shard_name(gptq->file_base_name + ".safetensors")) stems.push_back(gptq->file_base_name);
  if (gptq) stems.push_back(concat("gptq_model-", gptq->bits, "bit-", gptq->group_size, "g"));
  std::string usual;
  for (const std::string& name : weight_file_names(stems)) {
    if (usual.empty() && is_present(folder / name)) usual = name;
  }
  if (usual.find(".safetensors") != std::string::npos) return folder / usual;

  std::vector<std::string> quantised;
  std::vector<std::string> pickled;
  std::string hint;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.')) continue;
    const bool shard = name.starts_with("model-0") || name.starts_with("pytorch_model-0");
    if (name.ends_with(".gguf") || name.ends_with(".h5") || name.ends_with(".msgpack") || name.ends_with(".onnx"))
      hint = concat("; ", name, " is in a format that lamina does not read");
    if (hint.empty() && (name.ends_with(".bin") || name.ends_with(".pt") || name.ends_with(".pth")))
      hint = concat("; if ", name, " holds the weights, call it pytorch_model.bin");
    if (shard) hint = "; there are shards, but their index is missing";
    if (name == "adapter_config.json") hint = "; this is an adapter, which needs a base model";
    if (gptq && name.ends_with(".safetensors") && !shard && name != kAdapterWeightFiles[0]) quantised.push_back(name);
    if (name.ends_with(".ckpt")) pickled.push_back(name);
  }
  if (quantised.size() == 1) return folder / quantised[0];
  if (!usual.empty()) return folder / usual;
  for (const char* name : kUsualCkptFiles) {
    if (is_present(folder / name)) return folder / name;
  }
  if (pickled.size() == 1) return folder / pickled[0];
  if (!pickled.empty())
    hint = concat("; of its ", pickled.size(), " .ckpt files, call the one to load pytorch_model.bin");
  throw FileError(folder, ": found none of ", kWeightFiles[0], ", ", kWeightFiles[1], ", ", kWeightFiles[2], " and ",
                  kWeightFiles[3], hint);
}

inline TensorFile read_shards(const std::filesystem::path& path) {
  const ShardIndex index = read_shard_index(path);
  const std::filesystem::path folder = path.parent_path();
  std::string missing;
  for (const std::string& file : index.files) missing += is_present(folder / file) ? "" : " " + file;
  if (!missing.empty()) {
    throw FileError(path, ": the download is unfinished or the index is stale, as these shards are missing:", missing);
  }
  TensorFile all{.metadata = index.metadata};
  for (const std::string& file : index.files) {
    TensorFile shard = read_weight_file(folder / file);
    std::erase_if(shard.tensors, [&](const auto& named) {
      const auto listed = index.file_of_key.find(named.first);
      return listed != index.file_of_key.end() && listed->second != file;
    });
    all.tensors.merge(shard.tensors);
    all.metadata.merge(shard.metadata);
  }
  for (const auto& [key, file] : index.file_of_key) {
    if (!all.tensors.contains(key))
      throw FileError(path, ": the index is stale: it puts ", key, " in ", file, ", which lacks it");
  }
  return all;
}

/// Whether a field of the metadata is `FAMILY_aliases`, for the folder's own family or in a folder that names none.
/// A family shows in the `model_type` of `config.json`, or in the name of a `FAMILY_config.json`.
inline bool declares_aliases(std::string_view field, const std::filesystem::path& folder) {
  constexpr std::string_view suffix = "_aliases";
  if (!field.ends_with(suffix)) return false;
  const std::string_view family = field.substr(0, field.size() - suffix.size());
  const ConfigFile config = ConfigFile::read_optional(folder / "config.json");
  return !config.is_text("model_type") || config.get<std::string>("model_type") == family ||
         is_present(concat(folder, '/', family, "_config.json"));
}

/// safetensors' save_model notes each dropped key as a field of the metadata. A family may instead keep one field,
/// with a JSON object from dropped keys to stored ones.
inline StringMap read_aliases(const TensorFile& file, const std::filesystem::path& folder,
                              const std::filesystem::path& path) {
  StringMap aliases;
  for (const auto& [name, value] : file.metadata) {
    if (file.tensors.contains(value) && !file.tensors.contains(name)) aliases.emplace(name, value);
  }
  for (const auto& [name, value] : file.metadata) {
    if (file.tensors.contains(value) || !declares_aliases(name, folder)) continue;
    const Json object = parse_json(value, path);
    if (!object.is_object()) throw FileError(path, ": ", name, " is not an object");
    for (const auto& [alias, target] : members_of(object)) {
      if (file.tensors.contains(alias)) throw FileError(path, ": the alias ", alias, " is also stored");
      const auto* stored = target.get_ptr<const std::string*>();
      if (stored == nullptr || !file.tensors.contains(*stored)) {
        throw FileError(path, ": the alias ", alias, " stands for ", target.dump(), ", which is not stored");
      }
      aliases.emplace(alias, *stored);
    }
  }
  return aliases;
}

}  // namespace detail

LAMINA_BODY WeightSource open_checkpoint(const std::filesystem::path& folder) {
  detail::check_folder(folder);
  const auto [quantisation, gptq, notices] = detail::read_quantisation_config(folder);
  WeightSource source{.origin = folder.string(), .gptq = gptq, .notices = notices, .quantisation = quantisation};
  const std::optional<std::string> named = detail::weights_named_by_config(folder);
  const std::filesystem::path path = named ? folder / *named : detail::find_weights(folder, source.gptq);
  const bool sharded = path.extension() == ".json";
  const bool may_have_index = !named && !sharded && path.extension() != ".ckpt";
  if (may_have_index && detail::is_present(detail::concat(path, detail::kIndexSuffix))) {
    source.notices.push_back(detail::concat(folder, " has both ", path.filename(), " and ", path.filename(),
                                            detail::kIndexSuffix, "; the single file is loaded, and not the shards"));
  }
  TensorFile file = sharded ? detail::read_shards(path) : detail::read_weight_file(path);
  source.aliases = detail::read_aliases(file, folder, path);
  source.tensors = std::move(file.tensors);
  source.metadata = std::move(file.metadata);
  detail::remove_wrappers(source);
  return detail::with_own_adapter(std::move(source), folder);
}

}  // namespace lamina
