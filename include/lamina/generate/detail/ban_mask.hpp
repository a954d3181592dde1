#pragma once

#include <limits>
#include <span>

#include <lamina/core/context.hpp>

namespace lamina::detail {

/// Takes the logits of banned ids to minus infinity, in backend memory.
template <Backend B>
class BanMask {
 public:
  /// Sets the ids that every step bans. Their marks stay at one address, which a recorded step may hold.
  void set(Context<B>& ctx, Index vocab_size, std::span<const TokenId> always) {
    if (!Supports<B, op::Add>) throw InputError("bans on tokens need op::Add");
    if (always_.empty()) always_ = ctx.tensor(1, vocab_size);
    ctx(op::Fill{}, always_);
    if (!always.empty()) ctx(op::Mark{}, always_, ctx.upload(always, std::ssize(always)));
  }

  /// Bans those ids and the row `others`.
  void apply(Context<B>& ctx, MutableView<B> logits, View<B, TokenId> others) const {
    if constexpr (Supports<B, op::Add>) {
      const Tensor<B> marks = ctx.tensor(1, always_.cols());
      ctx(op::Fill{}, marks);
      ctx(op::Mark{}, marks, others);
      ctx(op::Add{}, marks, always_);
      // An infinite scale would make NaN of the unmarked logits. The largest finite one overflows the second time.
      for (int pass = 0; pass < 2; ++pass) ctx(op::Add{std::numeric_limits<float>::lowest()}, logits, marks);
    }
  }

 private:
  Tensor<B> always_;
};

}  // namespace lamina::detail
