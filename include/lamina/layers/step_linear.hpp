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
    if (const std::optional<Index> step = shared_step(*ctx.batch())) return (*this)(ctx, x, *step);
    return ctx.observe(name_, [&] {
      Tensor<B> y = ctx.tensor(x.rows(), matrices_[0].rows());
      Index row = 0;
      for (const auto& [state, rows] : ctx.batch()->segments()) {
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
  friend struct detail::Fusion<StepLinear>;

  /// The position of all the rows of a step, if they have the same.
  static std::optional<Index> shared_step(const Batch<B>& batch) {
    const Index step = batch.segments().front().state->position();
    const auto at_step = [&](const auto& segment) { return segment.rows == 1 && segment.state->position() == step; };
    return std::ranges::all_of(batch.segments(), at_step) ? std::optional(step) : std::nullopt;
  }

  const typename B::Matrix& matrix(Index step) const {
    if (step < 0 || step >= std::ssize(matrices_)) {
      throw InputError(name_, ": there is no matrix for step ", step, "; expected 0 to ", matrices_.size() - 1);
    }
    return matrices_[step];
  }

  std::string name_;
  std::vector<typename B::Matrix> matrices_;
};

template <class B>
struct detail::Fusion<StepLinear<B>> {
  static AffineMap<B> map(const Context<B>& ctx, const StepLinear<B>& linear) {
    const auto step = ctx.batch() != nullptr ? linear.shared_step(*ctx.batch()) : std::nullopt;
    return {step ? &linear.matrix(*step) : nullptr};
  }
};

}  // namespace lamina
