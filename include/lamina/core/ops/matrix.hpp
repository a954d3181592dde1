#pragma once

#include <span>

#include <lamina/core/detail/check.hpp>
#include <lamina/core/tensor.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

/// One of the products of op::MatMulMany.
template <Memory M, class Matrix>
struct BasicProduct {
  BasicView<M, float> y;
  const Matrix* weights = nullptr;
  BasicView<M, const float> bias;
};

/// One product of op::MatMulMany on backend B.
template <class B>
using Product = BasicProduct<typename B::Memory, typename B::Matrix>;

namespace op {

/// y = x W^T + bias, or with `accumulate` y += x W^T + bias. The bias may be empty, and the rows of x may overlap.
struct MatMul {
  bool accumulate = false;
  bool keep_float32 = false;  ///< Fast precision too multiplies F32 weights without rounding either operand.

  template <class B>
  using Signature = void(MutableView<B> y, View<B> x, const typename B::Matrix& weights, View<B> bias);

  void check(const auto& y, const auto& x, const auto& weights, const auto& bias) const {
    detail::check_shape("a product's input", x, x.rows(), weights.cols());
    detail::check_shape("a product's output", y, x.rows(), weights.rows());
    detail::check_optional_row("a product's bias", bias, weights.rows());
  }
};

/// Several products of one input, which a backend then packs or quantises once.
struct MatMulMany {
  template <class B>
  using Signature = void(std::span<const Product<B>> products, View<B> x);

  void check(const auto& products, const auto& x) const {
    for (const auto& product : products) MatMul{}.check(product.y, x, *product.weights, product.bias);
  }

  void unfused(auto& ctx, auto products, auto x) const {
    for (const auto& product : products) ctx(MatMul{}, product.y, x, *product.weights, product.bias);
  }
};

/// y[r] = table[ids[r] + offset], or with `accumulate` y[r] += the same. `ids` is [rows, 1] and the table is dense.
/// An id outside the table is an InputError on the host, and gives NaN on a device.
struct GatherRows {
  bool accumulate = false;
  Index offset = 0;

  template <class B>
  using Signature = void(MutableView<B> y, const typename B::Matrix& table, View<B, TokenId> ids);

  void check(const auto& y, const auto& table, const auto& ids) const {
    detail::check_shape("the column of ids", ids, ids.rows(), 1);
    detail::check_shape("the gathered rows", y, ids.rows(), table.cols());
  }
};

}  // namespace op

namespace detail {

inline void check_id(Index id, Index count) {
  if (id < 0 || id >= count) throw InputError("id ", id, " is out of range; expected 0 to ", count - 1);
}

[[noreturn]] inline void refuse_quantised_table() { throw InputError("rows can be gathered only from a dense matrix"); }

}  // namespace detail
}  // namespace lamina
