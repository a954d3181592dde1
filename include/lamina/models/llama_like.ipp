#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/activation_config.hpp>
#include <lamina/models/llama_like.hpp>
#include <lamina/models/rope_config.hpp>

namespace lamina {
namespace detail {

/// Each layer's window, 0 for none. `sliding_window` is 4096 if absent, and none if null or 0.
inline std::vector<Index> read_layer_windows(const ConfigFile& fields, Index layers, const LlamaLikeOptions& options) {
  std::vector<Index> windows(layers, 0);
  if (!options.slides) return windows;
  const Index window = fields.is_null("sliding_window") ? 0 : fields.get<Index>("sliding_window", 4096);
  if (window < 0) fields.refuse("sliding_window", "expected a number of positions");
  const auto kinds = options.layer_types ? fields.list<std::string>("layer_types") : std::vector<std::string>();
  if (options.layer_types && fields.has("layer_types") && std::ssize(kinds) != layers)
    fields.refuse("layer_types", concat("expected ", layers, " entries"));
  for (const std::string& kind : kinds) {
    if (kind != "full_attention" && kind != "sliding_attention")
      fields.refuse("layer_types", concat("lamina does not implement \"", kind, '"'));
  }
  for (Index layer = 0; layer < layers; ++layer) {
    if (kinds.empty() ? options.slides(layer) : kinds[layer] == "sliding_attention") windows[layer] = window;
  }
  return windows;
}

inline BlockOptions read_llama_block(const ConfigFile& fields, const LlamaLikeOptions& options) {
  BlockOptions block{.norm_eps = static_cast<float>(fields.positive("rms_norm_eps", 1e-6))};
  AttentionOptions& attention = block.attention;
  attention.width = fields.size("hidden_size");
  attention.heads = fields.size("num_attention_heads");
  attention.kv_heads = fields.size("num_key_value_heads", attention.heads);
  attention.head_dim = fields.size("head_dim", attention.width / attention.heads);
  if (attention.heads % attention.kv_heads != 0)
    fields.refuse("num_key_value_heads", concat("expected a divisor of the ", attention.heads, " heads"));
  if (attention.head_dim % 2 != 0) fields.refuse("head_dim", "RoPE needs heads of an even size");
  block.mlp = {attention.width, fields.size("intermediate_size"),
               read_activation(fields, options.activation_field, Activation::silu)};
  return block;
}

}  // namespace detail

LAMINA_BODY ConfigFile text_fields(const ConfigFile& file, std::string_view defaults) {
  return file.over(file.child("text_config")).over(ConfigFile::parse(defaults, "the family's defaults"));
}

LAMINA_BODY DecoderConfig read_llama_like(const ConfigFile& fields, const LlamaLikeOptions& options) {
  if (!fields.get<bool>("is_causal", true)) fields.refuse("is_causal", "lamina implements only causal attention here");
  fields.expect_unset("per_layer_config");
  DecoderConfig config{.vocab_size = fields.size("vocab_size"),
                       .max_positions = fields.size("max_position_embeddings", 2048, StateOptions::kEndless),
                       .tied = fields.get<bool>("tie_word_embeddings", false)};
  BlockOptions block = detail::read_llama_block(fields, options);
  config.width = block.attention.width;
  config.norm_eps = block.norm_eps;
  const Index layers = fields.size("num_hidden_layers", {}, ConfigFile::kMaxLayers);
  for (const Index window : detail::read_layer_windows(fields, layers, options)) {
    block.attention.window = window;
    block.attention.rope = read_rope(fields, window == 0 ? "full_attention" : "sliding_attention",
                                     options.partial_rotary ? block.attention.head_dim : 0);
    config.blocks.push_back(block);
  }
  // YaRN is often switched on in a config whose max_position_embeddings stays as it was.
  const RopeScaling& scaling = config.blocks.front().attention.rope.scaling;
  if (scaling.ramp != RopeRamp::turns) {
    const double stretched =
        std::min(scaling.factor * scaling.original_positions, static_cast<double>(StateOptions::kEndless));
    config.max_positions = std::max(config.max_positions, static_cast<Index>(stretched));
  }
  return config;
}

}  // namespace lamina
