#pragma once

#include <span>

#include <lamina/core/context.hpp>
#include <lamina/core/function_ref.hpp>

// Whole stretches of a model, for a backend on which each operation has a high fixed cost.
namespace lamina::detail {

template <class B>
concept FusingBackend = kHighFixedCost<B>;

/// RmsNorm, or if `centred` LayerNorm. With an empty weight it changes nothing.
template <Memory M>
struct BasicInputNorm {
  BasicView<M, const float> weight;
  BasicView<M, const float> bias;
  float eps = 0.0F;
  bool centred = false;

  void check(Index cols) const {
    check_optional_row("a norm's weight", weight, cols);
    check_optional_row("a norm's bias", bias, cols);
  }

  auto operator()(auto& ctx, BasicView<M, const float> x) const {
    auto y = ctx.copy(x);
    if (!weight.empty() && centred) ctx(op::LayerNorm{eps}, y, y, weight, bias);
    if (!weight.empty() && !centred) ctx(op::RmsNorm{eps}, y, y, weight);
    return y;
  }
};

template <class B>
using InputNorm = BasicInputNorm<typename B::Memory>;

/// What a projection multiplies by and adds. It has no matrix if the projection is absent, or does more than that.
template <Memory M, class Matrix>
struct BasicAffineMap {
  const Matrix* matrix = nullptr;
  BasicView<M, const float> bias;

  explicit operator bool() const { return matrix != nullptr; }

  void check(Index in, Index out) const {
    check_shape("a matrix", *matrix, out, in);
    check_optional_row("a product's bias", bias, out);
  }
};

template <class B>
using AffineMap = BasicAffineMap<typename B::Memory, typename B::Matrix>;

/// op::MatMulMany of norm(x).
struct NormedProducts {
  template <class B>
  using Signature = void(std::span<const Product<B>> products, View<B> x, const InputNorm<B>& norm);

  void check(const auto& products, const auto& x, const auto& norm) const {
    op::MatMulMany{}.check(products, x);
    norm.check(x.cols());
  }

  void unfused(auto& ctx, auto products, auto x, const auto& norm) const {
    ctx(op::MatMulMany{}, products, norm(ctx, x));
  }
};

/// With h = norm(x): x += down(function(up(h))), or if `gated`, x += down(function(gate(h)) * up(h)). Where `gate` is
/// absent from a gated one, it is the first half of `up`.
struct AddFeedForward {
  Activation function = Activation::identity;
  bool gated = false;

  template <class B>
  using Signature = void(MutableView<B> x, const InputNorm<B>& norm, const AffineMap<B>& gate, const AffineMap<B>& up,
                         const AffineMap<B>& down);

  void check(const auto& x, const auto& norm, const auto& gate, const auto& up, const auto& down) const {
    const Index inner = down.matrix->cols();
    norm.check(x.cols());
    if (gate && !gated) throw InputError("a feed-forward that is not gated has no gate");
    if (gate) gate.check(x.cols(), inner);
    up.check(x.cols(), gated && !gate ? 2 * inner : inner);
    down.check(inner, x.cols());
  }

  void unfused(auto& ctx, auto x, const auto& norm, const auto& gate, const auto& up, const auto& down) const {
    const Index inner = down.matrix->cols();
    const auto normed = norm(ctx, x);
    const auto both = ctx.tensor(x.rows(), gated ? 2 * inner : inner);
    const auto first = both.slice_cols(0, inner);
    const auto last = both.slice_cols(both.cols() - inner, inner);
    if (gate) ctx(op::MatMul{}, first, normed, *gate.matrix, gate.bias);
    ctx(op::MatMul{}, gate ? last : both.view(), normed, *up.matrix, up.bias);
    gated ? ctx(op::Gate{function}, first, first, last) : ctx(op::Activate{function}, first, first);
    ctx(op::MatMul{.accumulate = true}, x, first, *down.matrix, down.bias);
  }
};

/// Id i stands for row i + offset of a dense matrix.
template <class Matrix>
struct Lookup {
  const Matrix* table = nullptr;
  Index offset = 0;
};

template <class Matrix, class... Offset>
Lookup(const Matrix*, Offset...) -> Lookup<Matrix>;

/// op::GatherRows for each column of `ids` in turn, in the table that `lookup_of(column)` gives. The rows are summed
/// into y, or with `accumulate` onto it.
struct SumRows {
  bool accumulate = false;

  template <class B>
  using Signature = void(MutableView<B> y, FunctionRef<Lookup<typename B::Matrix>(Index)> lookup_of,
                         View<B, TokenId> ids);

  void check(const auto& y, const auto& lookup_of, const auto& ids) const {
    if (ids.cols() == 0) throw InputError("a sum of rows needs at least one column of ids");
    for (Index col = 0; col < ids.cols(); ++col)
      op::GatherRows{}.check(y, *lookup_of(col).table, ids.slice_cols(col, 1));
  }

  void unfused(auto& ctx, auto y, auto lookup_of, auto ids) const {
    for (Index col = 0; col < ids.cols(); ++col) {
      const auto lookup = lookup_of(col);
      ctx(op::GatherRows{accumulate || col > 0, lookup.offset}, y, *lookup.table, ids.slice_cols(col, 1));
    }
  }
};

template <Backend B>
void sum_rows(Context<B>& ctx, SumRows op, MutableView<B> y, const auto& lookup_of, View<B, TokenId> ids) {
  if constexpr (FusingBackend<B>) {
    ctx(op, y, lookup_of, ids);
  } else {
    op.unfused(ctx, y, lookup_of, ids);
  }
}

/// RmsNorm on each head of the queries and the keys, in place, and then op::RopeCacheWrite.
struct NormedRopeCacheWrite {
  op::Rope rope;
  float eps = 0.0F;

  template <class B>
  using Signature = void(const CacheView<B>& cache, MutableView<B> queries, MutableView<B> keys, View<B> values,
                         View<B> frequencies, View<B> query_weight, View<B> key_weight);

  void check(const auto& cache, const auto& queries, const auto& keys, const auto& values, const auto& frequencies,
             const auto&... weights) const {
    op::RopeCacheWrite{rope}.check(cache, queries, keys, values, frequencies);
    (check_shape("the weight of a head's norm", weights, 1, rope.head_dim), ...);
  }

  void unfused(auto& ctx, const auto& cache, auto queries, auto keys, auto values, auto frequencies, auto query_weight,
               auto key_weight) const {
    ctx(op::RmsNorm{eps}, queries, queries, query_weight);
    ctx(op::RmsNorm{eps}, keys, keys, key_weight);
    ctx(op::RopeCacheWrite{rope}, cache, queries, keys, values, frequencies);
  }
};

}  // namespace lamina::detail
