#pragma once

#include <vector>

#include <lamina/models/detail/llama_layout.hpp>

namespace lamina::detail {

/// Each layer's window, 0 for none. No layer slides without `use_sliding_window`.
inline std::vector<Index> read_qwen_windows(const ConfigFile& fields, Index layers) {
  if (!fields.get<bool>("use_sliding_window", false)) return std::vector<Index>(layers, 0);
  return read_layer_windows(fields, layers, fields.get<Index>("max_window_layers", 28));
}

/// Qwen2 is Llama with biases on its queries, keys and values, and windows on some layers.
inline DecoderConfig read_qwen2(const ConfigFile& fields) {
  LlamaLayout layout(fields);
  layout.block.attention.input_bias = true;
  return layout.stack(read_qwen_windows(fields, layout.layers));
}

}  // namespace lamina::detail
