#pragma once

#include <string_view>

#include <lamina/checkpoint/pytorch.hpp>

namespace lamina::test {

/// Reads the bytes at both ends of each tensor, so that a sanitizer sees one that lies outside the input.
inline void touch_tensors(const TensorFile& file) {
  for (const auto& [key, tensor] : file.tensors) {
    if (tensor.bytes().empty()) continue;
    [[maybe_unused]] const volatile std::byte ends = tensor.bytes().front() | tensor.bytes().back();
  }
}

/// The input is a whole file, in either of PyTorch's formats.
inline void fuzz_pytorch(std::string_view input) { touch_tensors(detail::parse_pytorch(input, nullptr, "input")); }

}  // namespace lamina::test
