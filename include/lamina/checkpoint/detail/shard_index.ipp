#pragma once

#include <algorithm>

#include <lamina/checkpoint/detail/shard_index.hpp>
#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

LAMINA_BODY bool is_shard_name(const std::string& name, std::string_view extension) {
  const std::filesystem::path path(name);
  return name.ends_with(extension) && path.is_relative() && name.find('\0') == std::string::npos &&
         std::none_of(path.begin(), path.end(), [](const auto& part) { return part == ".."; });
}

LAMINA_BODY ShardIndex read_shard_index(const std::filesystem::path& path) {
  const Json json = read_json(path);
  const Json* weight_map = find_member(json, "weight_map");
  if (weight_map == nullptr || !weight_map->is_object() || weight_map->empty()) {
    throw FileError(path, ": expected an object \"weight_map\" that maps keys to files");
  }
  const std::string_view extension = path.native().ends_with(".bin.index.json") ? ".bin" : ".safetensors";
  ShardIndex index;
  if (const Json* metadata = find_member(json, "metadata"); metadata != nullptr && metadata->is_object()) {
    for (const auto& [name, value] : members_of(*metadata)) {
      index.metadata[name] = value.is_string() ? *value.get_ptr<const std::string*>() : value.dump();
    }
  }
  for (const auto& [key, file] : members_of(*weight_map)) {
    const auto* name = file.get_ptr<const std::string*>();
    if (name == nullptr || !is_shard_name(*name, extension)) {
      throw FileError(path, ": refusing the shard name ", file.dump(), " of ", key, "; expected a ", extension,
                      " file inside the folder");
    }
    index.file_of_key[key] = *name;
    index.files.insert(*name);
  }
  return index;
}

}  // namespace lamina::detail
