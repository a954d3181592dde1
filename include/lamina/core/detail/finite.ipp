#pragma once

#include <cmath>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

LAMINA_BODY bool is_nan(double value) { return std::isnan(value); }
LAMINA_BODY bool is_finite(double value) { return std::isfinite(value); }

}  // namespace lamina::detail
