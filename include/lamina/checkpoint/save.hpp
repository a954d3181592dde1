#pragma once

#include <filesystem>

#include <lamina/checkpoint/load.hpp>

namespace lamina {

/// The tensors that a model would be built from, with merged LoRA pairs added into their weights, in float32, and
/// under the plain keys. Nothing is quantised. With random weights this makes a checkpoint of any model type.
template <class Model, class Config>
  requires Loadable<Model, Config>
TensorMap export_weights(const WeightSource& source, const Config& config, const LoadOptions& options = {}) {
  LoadOptions plain = options;
  plain.weights = WeightFormat::stored;
  plain.weight_rules.clear();
  TensorMap tensors;
  detail::build<Model>(source, config, plain, &tensors);
  return tensors;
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
