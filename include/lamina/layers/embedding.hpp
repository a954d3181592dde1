#pragma once

#include <span>
#include <string>

#include <lamina/layers/detail/multiplier.hpp>
#include <lamina/layers/projection.hpp>

namespace lamina {

/// The shape of an Embedding's table.
struct EmbeddingOptions {
  Index entries = 0;
  Index width = 0;
  float scale = 1.0F;  ///< Multiplies every row.
};

/// Host ids as a column in backend memory, once they are known to lie below `entries`.
template <Backend B>
Tensor<B, TokenId> upload_ids(Context<B>& ctx, std::span<const TokenId> ids, Index entries) {
  for (const TokenId id : ids) detail::check_id(id, entries);
  return ctx.upload(ids, 1);
}

/// A row of a table for each id. Keys: `weight` [entries, width], which is never quantised.
template <Backend B>
  requires Supports<B, op::GatherRows>
class Embedding {
 public:
  Embedding(Scope<B> at, const EmbeddingOptions& options)
      : name_(at.name()), table_(at.table("weight", options.entries, options.width)), scale_(options.scale) {}

  /// `ids` is [rows, 1].
  Tensor<B> operator()(Context<B>& ctx, View<B, TokenId> ids) const {
    return ctx.observe(name_, [&] {
      Tensor<B> y = ctx.tensor(ids.rows(), table_.cols());
      ctx(op::GatherRows{}, y, table_, ids);
      detail::multiply(ctx, y.view(), scale_);
      return y;
    });
  }

  Tensor<B> operator()(Context<B>& ctx, std::span<const TokenId> ids) const {
    return (*this)(ctx, upload_ids(ctx, ids, table_.rows()));
  }

  const typename B::Matrix& table() const { return table_; }

 private:
  std::string name_;
  typename B::Matrix table_;
  float scale_;
};

}  // namespace lamina
