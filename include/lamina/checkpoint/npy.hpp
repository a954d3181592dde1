#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include <lamina/core/stored_tensor.hpp>

namespace lamina {
namespace detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

}  // namespace detail

/// The array in the bytes of a NumPy .npy file, as a row-major, little-endian copy of the same dtype.
/// Whatever is wrong with them is a FileError, in which `origin` stands for the file.
StoredTensor parse_npy(std::span<const std::byte> bytes, const std::filesystem::path& origin = "the array");

/// parse_npy of a file.
StoredTensor read_npy(const std::filesystem::path& path);

/// The values of a tensor of BF16 or of any dtype that parse_npy gives.
std::vector<double> to_doubles(const StoredTensor& tensor);

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/npy.ipp>
#endif
