#pragma once

#include <filesystem>

#include <lamina/checkpoint/pytorch.hpp>
#include <lamina/checkpoint/safetensors.hpp>

namespace lamina::detail {

/// Reads a file of either format, by its extension.
inline TensorFile read_weight_file(const std::filesystem::path& path) {
  return path.native().ends_with(".safetensors") ? read_safetensors(path) : read_pytorch(path);
}

}  // namespace lamina::detail
