#pragma once

#include <string>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/detail/llama_layout.hpp>
#include <lamina/models/detail/mistral.hpp>
#include <lamina/models/detail/qwen2.hpp>
#include <lamina/models/llama.hpp>

namespace lamina {
namespace detail {

/// Llama has no window, and may have biases on all of its attention and on its feed-forward.
inline DecoderConfig read_llama(const ConfigFile& fields) {
  LlamaLayout layout(fields);
  AttentionOptions& attention = layout.block.attention;
  attention.input_bias = attention.output_bias = fields.get<bool>("attention_bias", false);
  layout.block.mlp.bias = fields.get<bool>("mlp_bias", false);
  return layout.stack(std::vector<Index>(layout.layers, 0));
}

}  // namespace detail

LAMINA_BODY LlamaConfig LlamaConfig::from(const ConfigFile& file) {
  const ConfigFile fields = detail::LlamaLayout::fields_of(file);
  const std::string family = fields.choice("model_type", {"llama", "mistral", "ministral", "qwen2"});
  if (family == "mistral" || family == "ministral") return {detail::read_mistral(fields)};
  if (family == "qwen2") return {detail::read_qwen2(fields)};
  return {detail::read_llama(fields)};
}

}  // namespace lamina
