#pragma once

#include <filesystem>

#include <lamina/checkpoint/load.hpp>

namespace lamina {

namespace detail {

TensorMap export_pass(const WeightSource& source, const LoadOptions& options, Construct construct);

/// Throws unless `folder` is new or empty.
void check_vacant(const std::filesystem::path& folder);

/// Copies the configs and tokenizer files.
void copy_side_files(const std::filesystem::path& from, const std::filesystem::path& to);

/// save_checkpoint, where `add_files` writes whatever goes beside the shards into the draft of the folder.
void save_folder(const std::filesystem::path& folder, const TensorMap& tensors, Index shard_bytes,
                 FunctionRef<void(const std::filesystem::path& draft)> add_files);

}  // namespace detail

/// The tensors that a model would be built from, with merged LoRA pairs added into their weights, in float32, and
/// under the plain keys. With random weights this makes a checkpoint of any model type.
///
/// Matrices that the options convert are given converted, in a versioned format that only lamina reads. It loads on
/// every backend as the very weights that these options give.
template <class Model, class Config>
  requires Loadable<Model, Config>
TensorMap export_weights(const WeightSource& source, const Config& config, const LoadOptions& options = {}) {
  return detail::export_pass(source, options, detail::constructor_of<Model>(config));
}

/// How save_checkpoint lays out a folder.
struct SaveOptions {
  Index shard_bytes = 5'000'000'000;      ///< A larger tensor gets a shard to itself.
  std::filesystem::path copy_files_from;  ///< A folder whose configs and tokenizer files go along.
};

/// Writes shards and their index as transformers does, into a folder that is new or empty. The files appear all or
/// none.
void save_checkpoint(const std::filesystem::path& folder, const TensorMap& tensors, const SaveOptions& options = {});

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/save.ipp>
#endif
