#pragma once

#include <filesystem>
#include <set>
#include <string>

#include <lamina/checkpoint/safetensors.hpp>

namespace lamina::detail {

/// The content of `model.safetensors.index.json`.
struct ShardIndex {
  StringMap file_of_key;
  std::set<std::string> files;
  StringMap metadata;  ///< Values that are not strings are JSON text.
};

/// A shard's name is a relative path that stays inside its folder.
bool is_shard_name(const std::string& name);

ShardIndex read_shard_index(const std::filesystem::path& path);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/shard_index.ipp>
#endif
