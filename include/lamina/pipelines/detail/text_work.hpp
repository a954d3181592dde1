#pragma once

#include <variant>

#include <lamina/layers/latent_attention.hpp>
#include <lamina/layers/mixture_of_experts.hpp>
#include <lamina/models/decoder.hpp>

namespace lamina::detail {

/// What one token of a text model multiplies by.
struct TextWork {
  DecoderKeys keys;
  Index weights = 0;          ///< Of the blocks' matrices.
  double expert_share = 0.0;  ///< Of a mixture's experts.

  template <class OfBlock>
  explicit TextWork(const BasicDecoderConfig<OfBlock>& config) : keys(config.keys) {
    for (const OfBlock& block : config.blocks) {
      add(block.attention);
      add(block.mlp);
    }
  }

 private:
  void add(const AttentionOptions& o) {
    const CacheShape shape = o.cache_shape();
    weights += o.width * (o.heads + shape.heads) * (shape.head_dim + shape.value_size());
  }

  void add(const LatentAttentionOptions& o) {
    const Index queries = o.heads * (o.plain_dim + o.rotary_dim);
    weights += o.query_rank == 0 ? o.width * queries : o.query_rank * (o.width + queries);
    weights +=
        o.width * (o.latent + o.rotary_dim + o.heads * o.value_dim) + o.latent * o.heads * (o.plain_dim + o.value_dim);
  }

  void add(const MlpOptions& o) { weights += 3 * o.width * o.inner; }

  void add(const MixtureOptions<>& o) {
    weights += o.expert.width * (o.router.experts + 3 * (o.router.chosen * o.expert.inner + o.shared_inner));
    expert_share = static_cast<double>(o.router.chosen) / static_cast<double>(o.router.experts);
  }

  template <class... Kinds>
  void add(const std::variant<Kinds...>& options) {
    std::visit([this](const auto& kind) { this->add(kind); }, options);
  }
};

}  // namespace lamina::detail
