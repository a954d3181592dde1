#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include <lamina/core/batch.hpp>
#include <lamina/layers/projection.hpp>

namespace lamina {

/// y = x W[p]^T for a row at position p of its stream, which the batch in progress tells.
/// Keys: `weight` [steps, out, in], where Scope::with_steps gives the steps. It has no bias.
template <Backend B>
  requires Supports<B, op::MatMul>
class StepLinear {
 public:
  StepLinear(Scope<B> at, const LinearOptions& o) : name_(at.name()) {
    detail::check_positive(at.prefix(), {at.steps(), o.in, o.out});
    if (o.bias) throw InputError(at.prefix(), ": a per-step linear has no bias");
    const WeightRef weight =
        at.require("weight", {at.steps(), o.out, o.in}, {.deviation = 1.0F / std::sqrt(static_cast<float>(o.in))});
    std::optional<StoredTensor> all;
    for (Index step = 0; step < at.steps(); ++step) {
      matrices_.push_back(at.build_matrix("weight", [&] {
        if (!all) all = weight.read();
        return all->slice(step, 1).reshaped({o.out, o.in});
      }));
    }
  }

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    if (ctx.batch() == nullptr) throw InputError(name_, ": a per-step linear needs a batch, or a step");
    detail::check_shape("a per-step linear's input", x, ctx.batch()->rows(), x.cols());
    const auto segments = ctx.batch()->segments();
    const Index step = segments.front().state->position();
    const auto at_step = [&](const auto& segment) { return segment.rows == 1 && segment.state->position() == step; };
    if (std::ranges::all_of(segments, at_step)) return (*this)(ctx, x, step);
    return ctx.observe(name_, [&] {
      Tensor<B> y = ctx.tensor(x.rows(), matrices_[0].rows());
      Index row = 0;
      for (const auto& [state, rows] : segments) {
        for (Index at = 0; at < rows; ++at, ++row) {
          ctx(op::MatMul{}, y.slice_rows(row, 1), x.slice_rows(row, 1), matrix(state->position() + at), View<B>());
        }
      }
      return y;
    });
  }

  /// With the matrix of one step for all rows.
  Tensor<B> operator()(Context<B>& ctx, View<B> x, Index step) const {
    return ctx.observe(name_, [&] {
      Tensor<B> y = ctx.tensor(x.rows(), matrices_[0].rows());
      ctx(op::MatMul{}, y, x, matrix(step), View<B>());
      return y;
    });
  }

 private:
  const typename B::Matrix& matrix(Index step) const {
    if (step < 0 || step >= std::ssize(matrices_)) {
      throw InputError(name_, ": there is no matrix for step ", step, "; expected 0 to ", matrices_.size() - 1);
    }
    return matrices_[step];
  }

  std::string name_;
  std::vector<typename B::Matrix> matrices_;
};

}  // namespace lamina
