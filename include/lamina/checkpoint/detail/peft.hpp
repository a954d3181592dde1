#pragma once

// How PEFT lays out its folders and names its keys.
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include <lamina/checkpoint/load_options.hpp>
#include <lamina/checkpoint/weight_source.hpp>

namespace lamina::detail {

/// The keys that an adapter adds to a module, as a wrapped model has them.
namespace peft_key {
inline constexpr std::string_view kDown = "lora_A.default.weight";                              // [rank, in]
inline constexpr std::string_view kUp = "lora_B.default.weight";                                // [out, rank]
inline constexpr std::string_view kTableDown = "lora_embedding_A.default";                      // [rank, entries]
inline constexpr std::string_view kTableUp = "lora_embedding_B.default";                        // [width, rank]
inline constexpr std::string_view kMagnitude = "lora_magnitude_vector.default.weight";          // [out] or [width]
inline constexpr std::string_view kTokenRows = "token_adapter.trainable_tokens_delta.default";  // [tokens, width]
}  // namespace peft_key

/// An adapter's tensors, by what they do to the base.
struct PeftAdapter {
  std::string origin;
  LoraConfig config;
  TensorMap additions;  ///< Under the names of peft_key.
  /// Under the base's keys. PEFT writes these over the base's tensors, so a tied twin changes too. Most are copies.
  TensorMap overwrites;
  TensorMap saved;  ///< Under the base's keys: the modules that were trained whole. A tied twin stays as it was.
};

/// Reads a PEFT folder, and puts its keys under `prefix`.
PeftAdapter open_adapter(const std::filesystem::path& folder, const std::string& prefix);

/// A folder's weights, with what PEFT has left in or beside them.
WeightSource with_own_adapter(WeightSource source, const std::filesystem::path& folder);

/// Whether the weights are those of a model that PEFT has wrapped.
bool has_own_pairs(const WeightSource& source);

/// Where a model's config and weights are, and how to load them.
struct ModelFolder {
  std::filesystem::path folder;
  LoadOptions options;
};

/// Gives the folder of a model by its name.
using FindBase = std::function<std::filesystem::path(const std::string& name)>;

/// The arguments as they are, unless the folder holds only an adapter: then its base, with the folder as the options'
/// adapter. Without `find_base` the base must be a folder.
ModelFolder locate_model(const std::filesystem::path& folder, const LoadOptions& options,
                         const FindBase& find_base = {});

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/peft.ipp>
#endif
