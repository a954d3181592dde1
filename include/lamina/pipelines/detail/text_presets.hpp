#pragma once

#include <string_view>

// The published sizes that benchmarks fill with random weights.
namespace lamina::detail {

inline constexpr std::string_view kQwen3Preset = R"({
  "model_type": "qwen3", "vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 28,
  "num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 128, "rope_theta": 1000000,
  "max_position_embeddings": 40960, "tie_word_embeddings": true})";

/// Qwen3-30B-A3B with 8 of its 48 layers, which is 11 GB in BF16.
inline constexpr std::string_view kQwen3MoePreset = R"({
  "model_type": "qwen3_moe", "vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 8,
  "num_attention_heads": 32, "num_key_value_heads": 4, "head_dim": 128, "rope_theta": 1000000, "num_experts": 128,
  "num_experts_per_tok": 8, "moe_intermediate_size": 768, "norm_topk_prob": true, "max_position_embeddings": 40960})";

inline constexpr std::string_view kGlm4Preset = R"({
  "model_type": "chatglm", "padded_vocab_size": 151552, "hidden_size": 4096, "ffn_hidden_size": 13696, "num_layers": 40,
  "num_attention_heads": 32, "multi_query_attention": true, "multi_query_group_num": 2, "kv_channels": 128,
  "add_qkv_bias": true, "layernorm_epsilon": 1.5625e-07, "rope_ratio": 500, "seq_length": 131072})";

}  // namespace lamina::detail
