#pragma once

#include <lamina/layers/projection.hpp>

namespace lamina {

struct NormOptions {
  Index width = 0;
  float eps = 1e-5F;
};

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
