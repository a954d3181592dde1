#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>

#include <lamina/core/stored_tensor.hpp>

namespace lamina {

/// Tensors by key.
using TensorMap = std::map<std::string, StoredTensor, std::less<>>;
/// Strings by name.
using StringMap = std::map<std::string, std::string, std::less<>>;

/// The content of a safetensors file.
struct TensorFile {
  TensorMap tensors;
  StringMap metadata;
};

/// Maps a file and checks its header. The tensors keep the mapping alive.
TensorFile read_safetensors(const std::filesystem::path& path);

/// The same from the bytes of a file, which it copies. `origin` stands for the file in errors.
TensorFile parse_safetensors(std::span<const std::byte> bytes, const std::filesystem::path& origin = "the tensors");

/// Writes the whole file or nothing.
void write_safetensors(const std::filesystem::path& path, const TensorFile& file);

namespace detail {

class OutputFile;

/// Leaves the commit to the caller.
void write_safetensors(const OutputFile& out, const TensorFile& file);

}  // namespace detail
}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/safetensors.ipp>
#endif
