#pragma once

#include <string>
#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/models/causal_lm.hpp>
#include <lamina/models/rope_config.hpp>

namespace lamina {
namespace detail {

/// Each layer's window, 0 for none.
inline std::vector<Index> read_windows(const ConfigFile& file, const std::string& type, Index layers) {
  const Index window = type == "llama" || file.is_null("sliding_window") ? 0 : file.get<Index>("sliding_window", 4096);
  const bool used = type == "mistral" || (type != "llama" && file.get<bool>("use_sliding_window", false));
  if (used && window < 0) file.refuse("sliding_window", "expected a number of positions");
  std::vector<Index> windows(layers, used ? window : 0);
  if (!used || type == "mistral") return windows;
  const auto kinds = file.list<std::string>("layer_types");
  if (file.has("layer_types") && std::ssize(kinds) != layers)
    file.refuse("layer_types", concat("expected ", layers, " entries"));
  for (Index layer = 0; layer < layers; ++layer) {
    const bool full =
        kinds.empty() ? layer < file.get<Index>("max_window_layers", 28) : kinds[layer] == "full_attention";
    if (!full && !kinds.empty() && kinds[layer] != "sliding_attention") {
      file.refuse("layer_types", concat("lamina does not implement \"", kinds[layer], '"'));
    }
    if (full) windows[layer] = 0;
  }
  return windows;
}

/// The families that transformers lays out as it does Llama.
inline DecoderConfig read_llama_like(const ConfigFile& outer, std::initializer_list<std::string_view> types) {
  const ConfigFile file = outer.over(outer.child("text_config"));
  const std::string type = file.choice("model_type", types);
  file.choice("hidden_act", {"silu"});
  DecoderConfig config{.vocab_size = file.size("vocab_size"),
                       .width = file.size("hidden_size"),
                       .max_positions = file.size("max_position_embeddings", 2048, StateOptions::kEndless),
                       .norm_eps = static_cast<float>(file.positive("rms_norm_eps", 1e-6)),
                       .tied = file.get<bool>("tie_word_embeddings", false)};
  const Index heads = file.size("num_attention_heads");
  const bool bias = (type == "llama" || type == "qwen3") && file.get<bool>("attention_bias", false);
  BlockOptions block{.attention = {.width = config.width,
                                   .heads = heads,
                                   .kv_heads = file.size("num_key_value_heads", heads),
                                   .head_dim = file.size("head_dim", config.width / heads),
                                   .input_bias = bias || type == "qwen2",
                                   .output_bias = bias},
                     .mlp = {.width = config.width,
                             .inner = file.size("intermediate_size"),
                             .bias = type == "llama" && file.get<bool>("mlp_bias", false)},
                     .norm_eps = config.norm_eps};
  if (heads % block.attention.kv_heads != 0)
    file.refuse("num_key_value_heads", concat("expected a divisor of the ", heads, " heads"));
  if (block.attention.head_dim % 2 != 0) file.refuse("head_dim", "RoPE needs heads of an even size");
  if (type == "qwen3") block.attention.head_norm_eps = config.norm_eps;
  for (const Index window : read_windows(file, type, file.size("num_hidden_layers", {}, ConfigFile::kMaxLayers))) {
    block.attention.window = window;
    block.attention.rope = read_rope(file, window == 0 ? "full_attention" : "sliding_attention");
    config.blocks.push_back(block);
  }
  return config;
}

}  // namespace detail

struct LlamaConfig : DecoderConfig {
  static LlamaConfig from(const ConfigFile& file) {
    return {detail::read_llama_like(file, {"llama", "mistral", "qwen2"})};
  }
};

/// Llama, and Mistral and Qwen2, which differ from it only in windows and biases.
template <Backend B, Projection<B> P = Linear<B>, StackBlock<B> Block = DecoderBlock<B, P>>
struct Llama : CausalLm<B, P, Block> {
  using Config = LlamaConfig;
  using CausalLm<B, P, Block>::CausalLm;
};

}  // namespace lamina
