#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include <lamina/checkpoint/safetensors.hpp>

namespace lamina {

/// Maps a state dict that `torch.save` wrote, such as a `pytorch_model.bin` or a `.ckpt`, or the one under the key
/// `state_dict` of such a file. Nothing in the file is executed, and any object but tensors and plain data is a
/// FileError. The tensors are row-major, and keep the mapping alive.
TensorFile read_pytorch(const std::filesystem::path& path);

namespace detail {

/// The same from the bytes of a file, which `storage` keeps alive if it is not null.
TensorFile parse_pytorch(std::string_view content, const std::shared_ptr<const Storage>& storage,
                         const std::filesystem::path& origin);

}  // namespace detail
}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/pytorch.ipp>
#endif
