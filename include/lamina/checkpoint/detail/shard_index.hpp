#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/error.hpp>

namespace lamina::detail {

/// The content of `model.safetensors.index.json`.
struct ShardIndex {
  std::map<std::string, std::string> file_of_key;
  std::set<std::string> files;
  Json metadata;
};

/// A shard's name is a relative path that stays inside its folder.
inline bool is_shard_name(const std::string& name) {
  const std::filesystem::path path(name);
  return name.ends_with(".safetensors") && path.is_relative() && name.find('\0') == std::string::npos &&
         std::none_of(path.begin(), path.end(), [](const auto& part) { return part == ".."; });
}

inline ShardIndex read_shard_index(const std::filesystem::path& path) {
  const Json json = read_json(path);
  const auto weight_map = json.find("weight_map");
  if (weight_map == json.end() || !weight_map->is_object() || weight_map->empty()) {
    throw FileError(path, ": expected an object \"weight_map\" that maps keys to files");
  }
  ShardIndex index;
  index.metadata = json.value("metadata", Json());
  for (const auto& [key, file] : weight_map->items()) {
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
