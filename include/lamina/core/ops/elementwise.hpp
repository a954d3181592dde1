#pragma once

#include <lamina/core/detail/check.hpp>
#include <lamina/core/tensor.hpp>

namespace lamina {

/// The function of op::Activate and op::Gate.
enum class Activation {
  identity,
  relu,
  silu,
  gelu,       ///< The exact form, with erf.
  gelu_tanh,  ///< GPT-2's approximation.
  elu,
  sigmoid,
};

namespace detail {

/// Operands have one shape; View::broadcast repeats a row. An input may be the output itself.
void check_same_shapes(const auto& out, const auto&... in) {
  (check_shape("an element-wise operand", in, out.rows(), out.cols()), ...);
}

}  // namespace detail

namespace op {

/// y = value
struct Fill {
  float value = 0.0F;

  template <class B>
  using Signature = void(MutableView<B> y);
};

/// y = x
struct Copy {
  template <class B>
  using Signature = void(MutableView<B> y, View<B> x);
  void check(const auto&... views) const { detail::check_same_shapes(views...); }
};

/// y = x * scale + shift
struct Affine {
  float scale = 1.0F;
  float shift = 0.0F;

  template <class B>
  using Signature = void(MutableView<B> y, View<B> x);
  void check(const auto&... views) const { detail::check_same_shapes(views...); }
};

/// y = cap * tanh(x / cap), which for a cap of 1 is the plain tanh.
struct SoftCap {
  float cap = 1.0F;

  template <class B>
  using Signature = void(MutableView<B> y, View<B> x);
  void check(const auto&... views) const { detail::check_same_shapes(views...); }
};

/// y += x * scale
struct Add {
  float scale = 1.0F;

  template <class B>
  using Signature = void(MutableView<B> y, View<B> x);
  void check(const auto&... views) const { detail::check_same_shapes(views...); }
};

/// y += a * b
struct MultiplyAdd {
  template <class B>
  using Signature = void(MutableView<B> y, View<B> a, View<B> b);
  void check(const auto&... views) const { detail::check_same_shapes(views...); }
};

/// y = function(x)
struct Activate {
  Activation function = Activation::identity;

  template <class B>
  using Signature = void(MutableView<B> y, View<B> x);
  void check(const auto&... views) const { detail::check_same_shapes(views...); }
};

/// y = function(gate) * x; a plain product by default.
struct Gate {
  Activation function = Activation::identity;

  template <class B>
  using Signature = void(MutableView<B> y, View<B> gate, View<B> x);
  void check(const auto&... views) const { detail::check_same_shapes(views...); }
};

}  // namespace op
}  // namespace lamina
