#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include <lamina/checkpoint/safetensors.hpp>

namespace lamina::detail {

/// The content of `model.safetensors.index.json` or `pytorch_model.bin.index.json`.
struct ShardIndex {
  StringMap file_of_key;
  std::set<std::string> files;
  StringMap metadata;  ///< Values that are not strings are JSON text.
};

/// A shard's name is a relative path that stays inside its folder, and has the extension of its index's format.
bool is_shard_name(const std::string& name, std::string_view extension = ".safetensors");

ShardIndex read_shard_index(const std::filesystem::path& path);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/shard_index.ipp>
#endif
