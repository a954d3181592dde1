#pragma once

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/detail/llama_layout.hpp>
#include <lamina/models/detail/qwen2.hpp>
#include <lamina/models/qwen3.hpp>

namespace lamina {

LAMINA_BODY Qwen3Config Qwen3Config::from(const ConfigFile& file) {
  const ConfigFile fields = detail::LlamaLayout::fields_of(file);
  fields.choice("model_type", {"qwen3"});
  detail::LlamaLayout layout(fields);
  AttentionOptions& attention = layout.block.attention;
  attention.input_bias = attention.output_bias = fields.get<bool>("attention_bias", false);
  attention.head_norm_eps = layout.block.norm_eps;
  return {layout.stack(detail::read_qwen_windows(fields, layout.layers))};
}

}  // namespace lamina
