#pragma once

#include <optional>
#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/core/replayed_step.hpp>
#include <lamina/generate/generator.hpp>
#include <lamina/models/decoder.hpp>

#include "family.hpp"

namespace lamina::cli {

/// The multiply-adds of the blocks' matrices for one token, counted as two operations each.
inline double flops_per_token(const DecoderConfig& config) {
  Index weights = 0;
  for (const BlockOptions& block : config.blocks) {
    const CacheShape shape = block.attention.cache_shape();
    weights += config.width * (2 * (block.attention.heads + shape.heads) * shape.head_dim + 3 * block.mlp.inner);
  }
  return 2.0 * static_cast<double>(weights);
}

/// The weights that a decode step reads: all but the embedding, unless that is the output layer too.
inline double bytes_per_step(const DecoderConfig& config, const BindReport& report, WeightFormat format) {
  const auto is_head = [&](const auto& binding) { return binding.key.starts_with(config.keys.head); };
  const bool own_head = std::ranges::any_of(report.bound, is_head);
  double bytes = 0.0;
  for (const auto& binding : report.bound) {
    if (!own_head || !binding.key.starts_with(config.keys.embedding)) bytes += loaded_bytes(binding, format);
  }
  return bytes;
}

/// Times a prompt, and then decode steps after it.
template <Backend Device, class Model>
class TextBench {
 public:
  TextBench(Context<Device>& ctx, const Model& model, const BenchRequest& request)
      : ctx_(ctx),
        model_(model),
        prompt_(request.prompt_tokens.value_or(256)),
        steps_(request.new_tokens.value_or(32)) {
    detail::Random random(1);
    for (TokenId& id : prompt_) id = static_cast<TokenId>(random.bits() % model.vocab_size());
    for (Index stream = 0; stream < request.streams; ++stream) {
      states_.push_back(model.make_state(ctx, {.capacity = std::ssize(prompt_) + steps_}));
    }
    model(ctx, std::span(prompt_).first(1), states_[0]);  // Brings mapped weights into memory.
  }

  Index prompt_tokens() const { return std::ssize(prompt_); }
  Index steps() const { return steps_; }
  Index cache_bytes() const { return states_[0].bytes() * std::ssize(states_); }

  double prefill_seconds() {
    states_[0].reset();
    generator_.emplace(ctx_, model_, states_[0]);
    return bench::seconds([&] { generator_->start(prompt_); });
  }

  /// Follows prefill_seconds.
  double decode_seconds() {
    std::vector<Segment<State<Device>>> segments;
    std::vector<TokenId> ids;
    for (State<Device>& state : states_) {
      if (!segments.empty()) state = states_[0];
      ids.push_back(prompt_[segments.size() % prompt_.size()]);
      segments.push_back({&state, 1});
    }
    const Tensor<Device, TokenId> tokens = ctx_.upload(ids, 1);
    ReplayedStep<Device> replayed;
    return bench::seconds([&] {
      for (Index step = 0; step < steps_; ++step) {
        if (ids.size() == 1) {
          generator_->next();
        } else {
          replayed(ctx_, segments, [&](const Batch<Device>& batch) {
            ctx_(op::ArgMax{}, tokens, model_(ctx_, View<Device, TokenId>(tokens), batch, Outputs::last));
          });
          ctx_.read(tokens, ids);
        }
      }
    });
  }

 private:
  Context<Device>& ctx_;
  const Model& model_;
  std::vector<TokenId> prompt_;
  Index steps_;
  std::vector<State<Device>> states_;
  std::optional<Generator<Device, Model>> generator_;
};

}  // namespace lamina::cli
