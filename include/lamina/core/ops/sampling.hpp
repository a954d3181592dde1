#pragma once

#include <lamina/core/detail/check.hpp>
#include <lamina/core/tensor.hpp>
#include <lamina/core/types.hpp>

namespace lamina::op {

/// ids[r] = the column of the largest value in row r, the first on a tie. NaN counts as minus infinity.
struct ArgMax {
  template <class B>
  using Signature = void(MutableView<B, TokenId> ids, View<B> x);

  void check(const auto& ids, const auto& x) const {
    detail::check_shape("the chosen ids", ids, x.rows(), 1);
    if (x.cols() == 0) throw InputError("there is no value to choose from");
  }
};

/// Draws ids[r] from softmax(logits[r] / temperature), cut by top-k, then top-p, then min-p; ties at a cut all stay.
/// The draw is the first id at which the running sum of kept probabilities, in id order, passes uniform[r] in [0, 1).
/// NaN counts as minus infinity; a row whose largest value is not finite gives ArgMax's id.
struct Sample {
  float temperature = 1.0F;  ///< Above 0.
  Index top_k = 0;           ///< 0 keeps all.
  float top_p = 1.0F;        ///< Keeps an id while the ids above it hold less than this.
  float min_p = 0.0F;        ///< Keeps an id with at least this share of the top probability.

  template <class B>
  using Signature = void(MutableView<B, TokenId> ids, View<B> logits, View<B> uniform);

  void check(const auto& ids, const auto& logits, const auto& uniform) const {
    ArgMax{}.check(ids, logits);
    detail::check_shape("the uniform draws", uniform, logits.rows(), 1);
    if (!(temperature > 0.0F)) throw InputError("a draw needs a temperature above 0, not ", temperature);
  }
};

/// Follows a choice of ids[r] from x[r], which passes over NaN. A NaN in that row is an InputError on the host, and on
/// a device makes ids[r] -1. A backend may lack it.
struct RefuseNan {
  bool or_infinity = false;  ///< For raw scores, in which nothing has ruled an id in or out.

  template <class B>
  using Signature = void(MutableView<B, TokenId> ids, View<B> x);

  void check(const auto& ids, const auto& x) const { ArgMax{}.check(ids, x); }
};

/// marks[r, id] = 1 for each id in row r of `ids`. Ids outside the row are ignored.
struct Mark {
  template <class B>
  using Signature = void(MutableView<B> marks, View<B, TokenId> ids);

  void check(const auto& marks, const auto& ids) const {
    detail::check_shape("the ids to mark", ids, marks.rows(), ids.cols());
  }
};

/// Where the mark is not 0, divides a positive logit by the penalty and multiplies a negative one.
struct Penalize {
  float penalty = 1.0F;

  template <class B>
  using Signature = void(MutableView<B> logits, View<B> marks);

  void check(const auto& logits, const auto& marks) const {
    detail::check_shape("the marks", marks, logits.rows(), logits.cols());
  }
};

}  // namespace lamina::op
