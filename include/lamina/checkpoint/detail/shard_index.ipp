#pragma once

#include <algorithm>

#include <lamina/checkpoint/detail/shard_index.hpp>
#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

LAMINA_BODY bool is_shard_name(const std::string& name) {
  const std::filesystem::path path(name);
  return name.ends_with(".safetensors") && path.is_relative() && name.find('\0') == std::string::npos &&
         std::none_of(path.begin(), path.end(), [](const auto& part) { return part == ".."; });
}

LAMINA_BODY ShardIndex read_shard_index(const std::filesystem::path& path) {
  const Json json = read_json(path);
  const auto weight_map = json.find("weight_map");
  if (weight_map == json.end() || !weight_map->is_object() || weight_map->empty()) {
    throw FileError(path, ": expected an object \"weight_map\" that maps keys to files");
  }
  ShardIndex index;
  if (const auto metadata = json.find("metadata"); metadata != json.end() && metadata->is_object()) {
    for (const auto& [name, value] : metadata->get_ref<const Json::object_t&>()) {
      index.metadata.emplace(name, value.is_string() ? value.get<std::string>() : value.dump());
    }
  }
  for (const auto& [key, file] : weight_map->get_ref<const Json::object_t&>()) {
    if (!file.is_string() || !is_shard_name(file.get<std::string>())) {
      throw FileError(path, ": refusing the shard name ", file.dump(), " of ", key,
                      "; expected a .safetensors file inside the folder");
    }
    index.file_of_key.emplace(key, file.get<std::string>());
    index.files.insert(file.get<std::string>());
  }
  return index;
}

}  // namespace lamina::detail
