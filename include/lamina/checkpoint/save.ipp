#pragma once

#include <string>
#include <system_error>
#include <vector>

#include <unistd.h>

#include <lamina/checkpoint/save.hpp>
#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/output_file.hpp>

namespace lamina {
namespace detail {

inline void write_shards(const std::filesystem::path& folder, const TensorMap& tensors, Index shard_bytes) {
  std::vector<TensorFile> shards;
  Index total = 0;
  Index in_shard = 0;
  for (const auto& [key, tensor] : tensors) {
    if (shards.empty() || in_shard + tensor.info().bytes() > shard_bytes) {
      shards.push_back({.metadata = {{"format", "pt"}}});
      in_shard = 0;
    }
    shards.back().tensors.emplace(key, tensor);
    in_shard += tensor.info().bytes();
    total += tensor.info().bytes();
  }
  const auto five_digits = [](std::size_t number) { return concat(100000 + number).substr(1); };
  Json index{{"metadata", {{"total_size", total}}}};
  for (std::size_t at = 0; at < shards.size(); ++at) {
    const std::string name = concat("model-", five_digits(at + 1), "-of-", five_digits(shards.size()), ".safetensors");
    lamina::write_safetensors(folder / name, shards[at]);
    for (const auto& [key, tensor] : shards[at].tensors) index["weight_map"][key] = name;
  }
  OutputFile out(folder / "model.safetensors.index.json");
  out.write(index.dump(2) + "\n");
  out.commit();
}

inline void copy_side_files(const std::filesystem::path& from, const std::filesystem::path& to) {
  for (const auto& entry : std::filesystem::directory_iterator(from)) {
    const std::string name = entry.path().filename().string();
    const auto extension = entry.path().extension();
    const bool small = extension == ".json" || extension == ".model" || extension == ".jinja" || extension == ".txt";
    if (small && !name.ends_with(".index.json") && name != "adapter_config.json")
      std::filesystem::copy_file(entry.path(), to / name);
  }
}

}  // namespace detail

LAMINA_BODY void save_checkpoint(const std::filesystem::path& folder, const TensorMap& tensors,
                                 const SaveOptions& options) {
  namespace fs = std::filesystem;
  if (tensors.empty()) throw InputError(folder, ": there are no tensors to save");
  fs::path draft;
  try {
    if (fs::exists(folder) && !fs::is_empty(folder)) throw FileError(folder, ": the folder is not empty");
    fs::create_directories(folder);
    const fs::path target = fs::canonical(folder);
    draft = detail::concat(target, ".part-", ::getpid());
    fs::create_directory(draft);
    detail::write_shards(draft, tensors, options.shard_bytes);
    if (!options.copy_files_from.empty()) detail::copy_side_files(options.copy_files_from, draft);
    fs::rename(draft, target);
  } catch (const std::exception& error) {
    std::error_code ignored;
    if (!draft.empty()) fs::remove_all(draft, ignored);
    if (dynamic_cast<const fs::filesystem_error*>(&error) != nullptr)
      throw FileError(folder, ": cannot save: ", error.what());
    throw;
  }
}

}  // namespace lamina
