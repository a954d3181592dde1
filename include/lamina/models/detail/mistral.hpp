#pragma once

#include <lamina/models/detail/llama_layout.hpp>

namespace lamina::detail {

/// Mistral and Ministral are Llama with no biases, and a window on every layer or on those that `layer_types` names.
inline DecoderConfig read_mistral(const ConfigFile& fields) {
  const LlamaLayout layout(fields);
  return layout.stack(read_layer_windows(fields, layout.layers, 0));
}

}  // namespace lamina::detail
