#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <span>

#include <lamina/core/context.hpp>
#include <lamina/core/detail/random.hpp>

namespace lamina {

/// Applied in transformers' order: the penalty, the temperature, top-k, top-p, min-p.
struct SamplingOptions {
  float temperature = 0.0F;  ///< 0 is greedy.
  Index top_k = 0;           ///< 0 keeps all.
  float top_p = 1.0F;
  float min_p = 0.0F;
  float repetition_penalty = 1.0F;
  std::uint64_t seed = 0;

  /// Throws an InputError for an option outside its range.
  void check() const;
};

/// Chooses one stream's tokens from its logits, in backend memory.
template <Backend B>
  requires Supports<B, op::ArgMax, op::Sample, op::Mark, op::Penalize, op::Fill>
class Sampler {
 public:
  Sampler(Context<B>& ctx, Index vocab_size, const SamplingOptions& options)
      : options_(options), random_(options.seed), uniform_(ctx.tensor(1, 1)) {
    options.check();
    if (options.repetition_penalty == 1.0F) return;
    marks_ = ctx.tensor(1, vocab_size);
    ctx(op::Fill{}, marks_);
  }

  /// Subjects ids to the repetition penalty, as chosen ones are.
  void remember(Context<B>& ctx, std::span<const TokenId> ids) {
    if (!marks_.empty() && !ids.empty()) ctx(op::Mark{}, marks_, ctx.upload(ids, std::ssize(ids)));
  }

  /// Whether it takes the likeliest token, and so needs no random number.
  bool greedy() const { return options_.temperature <= 0.0F; }

  /// The next random number, for a caller that sends it to the backend with other inputs.
  float draw() { return random_.uniform(); }

  /// Sends the next random number to the backend. It comes before each choose(), outside any replayed step.
  void prepare(Context<B>& ctx) {
    if (options_.temperature > 0.0F) ctx.write(uniform_, std::array{draw()});
  }

  /// `id` is [1, 1]; `logits` is one row, and is changed by the penalty. NaN is treated as op::RefuseNan says.
  void choose(Context<B>& ctx, MutableView<B, TokenId> id, MutableView<B> logits) const {
    choose_with(ctx, id, logits, uniform_);
  }

  /// The same without prepare(): `uniform` is [1, 1], and holds what draw() gave.
  void choose_with(Context<B>& ctx, MutableView<B, TokenId> id, MutableView<B> logits, View<B> uniform) const {
    if (!marks_.empty()) ctx(op::Penalize{options_.repetition_penalty}, logits, marks_);
    if (options_.temperature > 0.0F) {
      ctx(op::Sample{options_.temperature, options_.top_k, options_.top_p, options_.min_p}, id, logits, uniform);
    } else {
      ctx(op::ArgMax{}, id, logits);
    }
    if constexpr (Implements<B, op::RefuseNan>) ctx(op::RefuseNan{}, id, logits);
    if (!marks_.empty()) ctx(op::Mark{}, marks_, id);
  }

 private:
  SamplingOptions options_;
  detail::Random random_;
  Tensor<B> uniform_;
  Tensor<B> marks_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/generate/sampler.ipp>
#endif
