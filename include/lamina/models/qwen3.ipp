#pragma once

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/detail/qwen_windows.hpp>
#include <lamina/models/llama_like.hpp>
#include <lamina/models/qwen3.hpp>

namespace lamina {

LAMINA_BODY Qwen3Config Qwen3Config::from(const ConfigFile& file) {
  const ConfigFile fields = text_fields(file);
  fields.choice("model_type", {"qwen3"});
  DecoderConfig config = read_llama_like(fields, detail::qwen_windows(fields));
  for (BlockOptions& block : config.blocks) {
    block.attention.input_bias = block.attention.output_bias = fields.get<bool>("attention_bias", false);
    block.attention.head_norm_eps = block.norm_eps;
  }
  return {config};
}

}  // namespace lamina
