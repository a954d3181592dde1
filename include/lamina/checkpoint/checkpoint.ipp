#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <lamina/checkpoint/checkpoint.hpp>
#include <lamina/checkpoint/detail/peft.hpp>
#include <lamina/checkpoint/detail/shard_index.hpp>
#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina {
namespace detail {

/// The single file or the index. Other weight files are never merged in; a lone one is taken, as GPTQ tools name theirs
/// freely.
inline std::filesystem::path find_weights(const std::filesystem::path& folder, const std::optional<GptqConfig>& gptq) {
  std::vector<std::string> stems{"model"};
  if (gptq && is_shard_name(gptq->file_base_name + ".safetensors")) stems.push_back(gptq->file_base_name);
  if (gptq) stems.push_back(concat("gptq_model-", gptq->bits, "bit-", gptq->group_size, "g"));
  for (const std::string& stem : stems) {
    for (const char* extension : {".safetensors.index.json", ".safetensors"}) {
      if (is_present(folder / (stem + extension))) return folder / (stem + extension);
    }
  }
  std::vector<std::filesystem::path> candidates;
  std::string hint;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if (name.ends_with(".bin") || name.ends_with(".gguf"))
      hint = concat("; ", name, " is in a format that lamina does not read");
    if (name.starts_with("model-0")) hint = "; there are shards, but their index is missing";
    if (name == "adapter_config.json") hint = "; this is an adapter, which needs a base model";
    if (gptq && name.ends_with(".safetensors") && !name.starts_with("model-0") && !name.starts_with('.')) {
      candidates.push_back(entry.path());
    }
  }
  if (candidates.size() == 1) return candidates[0];
  throw FileError(folder, ": found neither model.safetensors nor model.safetensors.index.json", hint);
}

inline TensorFile read_shards(const std::filesystem::path& path) {
  const ShardIndex index = read_shard_index(path);
  const std::filesystem::path folder = path.parent_path();
  std::string missing;
  for (const std::string& file : index.files) missing += is_present(folder / file) ? "" : " " + file;
  if (!missing.empty()) {
    throw FileError(path, ": the download is unfinished or the index is stale, as these shards are missing:", missing,
                    is_present(folder / "model.safetensors") ? "; delete the index to use model.safetensors" : "");
  }
  TensorFile all{.metadata = index.metadata};
  for (const std::string& file : index.files) {
    TensorFile shard = read_safetensors(folder / file);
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
  const std::filesystem::path path = detail::find_weights(folder, source.gptq);
  TensorFile file = path.extension() == ".json" ? detail::read_shards(path) : read_safetensors(path);
  source.aliases = detail::read_aliases(file, folder, path);
  source.tensors = std::move(file.tensors);
  source.metadata = std::move(file.metadata);
  return detail::with_own_adapter(std::move(source), folder);
}

}  // namespace lamina
