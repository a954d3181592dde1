#pragma once

#include <string>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/detail/qwen_windows.hpp>
#include <lamina/models/llama.hpp>
#include <lamina/models/llama_like.hpp>

namespace lamina {
namespace detail {

/// Llama has no window, and may have biases on all of its attention and on its feed-forward.
inline DecoderConfig read_llama(const ConfigFile& fields) {
  DecoderConfig config = read_llama_like(fields);
  for (BlockOptions& block : config.blocks) {
    block.attention.input_bias = block.attention.output_bias = fields.get<bool>("attention_bias", false);
    block.mlp.bias = fields.get<bool>("mlp_bias", false);
  }
  return config;
}

/// Mistral and Ministral have no biases, and a window on every layer or on those that `layer_types` names.
inline DecoderConfig read_mistral(const ConfigFile& fields) {
  return read_llama_like(fields, {.slides = [](Index /*layer*/) { return true; }});
}

/// Qwen2 has biases on its queries, keys and values.
inline DecoderConfig read_qwen2(const ConfigFile& fields) {
  DecoderConfig config = read_llama_like(fields, qwen_windows(fields));
  for (BlockOptions& block : config.blocks) block.attention.input_bias = true;
  return config;
}

}  // namespace detail

LAMINA_BODY LlamaConfig LlamaConfig::from(const ConfigFile& file) {
  const ConfigFile fields = text_fields(file);
  const std::string family = fields.choice("model_type", {"llama", "mistral", "ministral", "qwen2"});
  if (family == "mistral" || family == "ministral") return {detail::read_mistral(fields)};
  if (family == "qwen2") return {detail::read_qwen2(fields)};
  return {detail::read_llama(fields)};
}

}  // namespace lamina
