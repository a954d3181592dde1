#pragma once

#include <string>
#include <vector>

#include <lamina/models/detail/llama_layout.hpp>

namespace lamina::detail {

/// Each layer's window, 0 for none. With `use_sliding_window`, the layers that slide are those that `layer_types`
/// names, or else those from `max_window_layers` on.
inline std::vector<Index> read_qwen_windows(const ConfigFile& fields, Index layers) {
  std::vector<Index> windows(layers, 0);
  if (!fields.get<bool>("use_sliding_window", false)) return windows;
  const Index window = read_sliding_window(fields);
  const auto kinds = fields.list<std::string>("layer_types");
  if (fields.has("layer_types") && std::ssize(kinds) != layers)
    fields.refuse("layer_types", concat("expected ", layers, " entries"));
  for (Index layer = 0; layer < layers; ++layer) {
    const bool full =
        kinds.empty() ? layer < fields.get<Index>("max_window_layers", 28) : kinds[layer] == "full_attention";
    if (!full && !kinds.empty() && kinds[layer] != "sliding_attention") {
      fields.refuse("layer_types", concat("lamina does not implement \"", kinds[layer], '"'));
    }
    if (!full) windows[layer] = window;
  }
  return windows;
}

/// Qwen2 is Llama with biases on its queries, keys and values, and windows on some layers.
inline DecoderConfig read_qwen2(const ConfigFile& fields) {
  LlamaLayout layout(fields);
  layout.block.attention.input_bias = true;
  return layout.stack(read_qwen_windows(fields, layout.layers));
}

}  // namespace lamina::detail
