#pragma once

#include <string>
#include <utility>

#include <lamina/layers/projection.hpp>

namespace lamina {

/// y = x W^T + b. Keys: `weight` [out, in], and `bias` [out] if the options ask for it.
template <Backend B>
  requires Supports<B, op::MatMul>
class Linear {
 public:
  using Fusable = Linear;

  Linear(Scope<B> at, const LinearOptions& options) : Linear(at, options, dense(at, options)) {}

  /// With a matrix that the caller has bound in some other way.
  Linear(Scope<B> at, const LinearOptions& options, typename B::Matrix matrix)
      : name_(at.name()),
        matrix_(std::move(matrix)),
        bias_(options.bias ? at.vector("bias", options.out) : Parameter<B>()) {}

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const;

  const typename B::Matrix& matrix() const { return matrix_; }
  View<B> bias() const { return bias_; }
  void finish(Context<B>& /*ctx*/, MutableView<B> /*y*/, View<B> /*x*/) const {}

 protected:
  static typename B::Matrix dense(const Scope<B>& at, const LinearOptions& options) {
    detail::check_positive(at.prefix(), {options.in, options.out});
    return at.matrix("weight", options.out, options.in);
  }

 private:
  std::string name_;
  typename B::Matrix matrix_;
  Parameter<B> bias_;
};

// It stands outside the class, as compilers instantiate inline members even of an extern template.
template <Backend B>
  requires Supports<B, op::MatMul>
Tensor<B> Linear<B>::operator()(Context<B>& ctx, View<B> x) const {
  return ctx.observe(name_, [&] {
    Tensor<B> y = ctx.tensor(x.rows(), matrix_.rows());
    ctx(op::MatMul{}, y, x, matrix_, bias_);
    return y;
  });
}

template <class B>
struct detail::Fusion<Linear<B>> {
  static AffineMap<B> map(const Context<B>& /*ctx*/, const Linear<B>& linear) {
    return {&linear.matrix(), linear.bias()};
  }
};

}  // namespace lamina
