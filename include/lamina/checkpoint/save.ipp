#pragma once

#include <string>
#include <system_error>
#include <vector>

#include <unistd.h>

#include <lamina/checkpoint/detail/export.hpp>
#include <lamina/checkpoint/detail/weight_file_names.hpp>
#include <lamina/checkpoint/save.hpp>
#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/mapped_file.hpp>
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
  write_file(folder / "model.safetensors.index.json", index.dump(2) + "\n");
}

LAMINA_BODY TensorMap export_pass(const WeightSource& source, const LoadOptions& options, Construct construct) {
  Export exported;
  both_passes(source, options, &exported, construct);
  return std::move(exported).tensors();
}

LAMINA_BODY void copy_side_files(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::filesystem::create_directories(to);
  for (const auto& entry : std::filesystem::directory_iterator(from)) {
    const std::string name = entry.path().filename().string();
    const auto extension = entry.path().extension();
    const bool small = extension == ".json" || extension == ".model" || extension == ".jinja" || extension == ".txt";
    if (name == "additional_chat_templates") {
      copy_side_files(entry.path(), to / name);
    } else if (name == "config.json" && ConfigFile::read(entry.path()).has(kWeightsField)) {
      Json config = parse_json(MappedFile(entry.path()).text(), entry.path());
      config.erase(std::string(kWeightsField));  // It names a file that stays behind.
      write_file(to / name, config.dump(2) + "\n");
    } else if (small && !name.ends_with(kIndexSuffix) && name != "adapter_config.json") {
      std::filesystem::copy_file(entry.path(), to / name);
    }
  }
}

LAMINA_BODY void check_vacant(const std::filesystem::path& folder) {
  std::error_code ignored;
  if (!is_present(folder)) return;
  if (!std::filesystem::is_directory(folder, ignored)) throw FileError(folder, ": cannot save: it is not a folder");
  if (!std::filesystem::is_empty(folder, ignored)) throw FileError(folder, ": the folder is not empty");
}

LAMINA_BODY void save_folder(const std::filesystem::path& folder, const TensorMap& tensors, Index shard_bytes,
                             FunctionRef<void(const std::filesystem::path& draft)> add_files) {
  namespace fs = std::filesystem;
  if (tensors.empty()) throw InputError(folder, ": there are no tensors to save");
  check_vacant(folder);
  fs::path draft;
  try {
    fs::create_directories(folder);
    const fs::path target = fs::canonical(folder);
    draft = concat(target, ".part-", ::getpid());
    fs::create_directory(draft);
    write_shards(draft, tensors, shard_bytes);
    add_files(draft);
    fs::rename(draft, target);
  } catch (const std::exception& error) {
    std::error_code ignored;
    if (!draft.empty()) fs::remove_all(draft, ignored);
    if (dynamic_cast<const fs::filesystem_error*>(&error) != nullptr)
      throw FileError(folder, ": cannot save: ", error.what());
    throw;
  }
}

}  // namespace detail

LAMINA_BODY void save_checkpoint(const std::filesystem::path& folder, const TensorMap& tensors,
                                 const SaveOptions& options) {
  detail::save_folder(folder, tensors, options.shard_bytes, [&](const std::filesystem::path& draft) {
    if (!options.copy_files_from.empty()) detail::copy_side_files(options.copy_files_from, draft);
  });
}

}  // namespace lamina
