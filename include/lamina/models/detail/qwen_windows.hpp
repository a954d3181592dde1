#pragma once

#include <lamina/models/llama_like.hpp>

namespace lamina::detail {

/// In Qwen2 and Qwen3 no layer slides without `use_sliding_window`.
inline LlamaLikeOptions qwen_windows(const ConfigFile& fields) {
  if (!fields.get<bool>("use_sliding_window", false)) return {};
  return {.slides = [first = fields.get<Index>("max_window_layers", 28)](Index layer) { return layer >= first; }};
}

}  // namespace lamina::detail
