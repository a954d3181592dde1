#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/detail/llama_layout.hpp>
#include <lamina/models/rope_config.hpp>

namespace lamina::detail {

LAMINA_BODY ConfigFile LlamaLayout::fields_of(const ConfigFile& file) { return file.over(file.child("text_config")); }

LAMINA_BODY LlamaLayout::LlamaLayout(const ConfigFile& fields) : fields_(fields) {
  fields.choice("hidden_act", {"silu", "swish"});
  if (!fields.get<bool>("is_causal", true)) fields.refuse("is_causal", "lamina implements only causal attention here");
  fields.expect_unset("per_layer_config");
  config_.vocab_size = fields.size("vocab_size");
  config_.width = block.attention.width = block.mlp.width = fields.size("hidden_size");
  config_.max_positions = fields.size("max_position_embeddings", 2048, StateOptions::kEndless);
  config_.norm_eps = block.norm_eps = static_cast<float>(fields.positive("rms_norm_eps", 1e-6));
  config_.tied = fields.get<bool>("tie_word_embeddings", false);

  AttentionOptions& attention = block.attention;
  attention.heads = fields.size("num_attention_heads");
  attention.kv_heads = fields.size("num_key_value_heads", attention.heads);
  attention.head_dim = fields.size("head_dim", config_.width / attention.heads);
  block.mlp.inner = fields.size("intermediate_size");
  if (attention.heads % attention.kv_heads != 0)
    fields.refuse("num_key_value_heads", concat("expected a divisor of the ", attention.heads, " heads"));
  if (attention.head_dim % 2 != 0) fields.refuse("head_dim", "RoPE needs heads of an even size");
  layers = fields.size("num_hidden_layers", {}, ConfigFile::kMaxLayers);
}

LAMINA_BODY DecoderConfig LlamaLayout::stack(const std::vector<Index>& windows) const {
  DecoderConfig config = config_;
  config.blocks = std::vector(windows.size(), block);
  for (std::size_t layer = 0; layer < windows.size(); ++layer) {
    AttentionOptions& attention = config.blocks[layer].attention;
    attention.window = windows[layer];
    attention.rope = read_rope(fields_, attention.window == 0 ? "full_attention" : "sliding_attention");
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

/// `sliding_window`, which is 4096 if absent and none, or 0, if null.
inline Index read_sliding_window(const ConfigFile& fields) {
  const Index window = fields.is_null("sliding_window") ? 0 : fields.get<Index>("sliding_window", 4096);
  if (window < 0) fields.refuse("sliding_window", "expected a number of positions");
  return window;
}

LAMINA_BODY std::vector<Index> read_layer_windows(const ConfigFile& fields, Index layers, Index first_sliding) {
  const Index window = read_sliding_window(fields);
  const auto kinds = fields.list<std::string>("layer_types");
  if (fields.has("layer_types") && std::ssize(kinds) != layers)
    fields.refuse("layer_types", concat("expected ", layers, " entries"));
  for (const std::string& kind : kinds) {
    if (kind != "full_attention" && kind != "sliding_attention")
      fields.refuse("layer_types", concat("lamina does not implement \"", kind, '"'));
  }
  std::vector<Index> windows(layers, 0);
  for (Index layer = 0; layer < layers; ++layer) {
    if (kinds.empty() ? layer >= first_sliding : kinds[layer] == "sliding_attention") windows[layer] = window;
  }
  return windows;
}

}  // namespace lamina::detail
