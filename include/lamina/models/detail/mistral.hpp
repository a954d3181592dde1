#pragma once

#include <vector>

#include <lamina/models/detail/llama_layout.hpp>

namespace lamina::detail {

/// Mistral is Llama with no biases, and the same window on every layer.
inline DecoderConfig read_mistral(const ConfigFile& fields) {
  const LlamaLayout layout(fields);
  return layout.stack(std::vector<Index>(layout.layers, read_sliding_window(fields)));
}

}  // namespace lamina::detail
