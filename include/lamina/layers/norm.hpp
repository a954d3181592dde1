#pragma once

#include <lamina/layers/projection.hpp>

namespace lamina {

/// The channels that a norm spans, and what it adds to their variance.
struct NormOptions {
  Index width = 0;
  float eps = 1e-5F;
};

/// A layer that keeps the shape of its input, and is built from NormOptions.
template <class N, class B>
concept Normalization = Layer<N, B, NormOptions>;

namespace detail {

template <Backend B>
Parameter<B> norm_weight(const Scope<B>& at, Index width) {
  check_positive(at.prefix(), {width});
  return at.vector("weight", width, {.mean = 1.0F, .deviation = 0.1F});
}

}  // namespace detail
}  // namespace lamina
