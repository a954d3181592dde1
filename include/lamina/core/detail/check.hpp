#pragma once

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>

namespace lamina::detail {

[[noreturn]] inline void throw_shape_error(const char* what, Index rows, Index cols, Index want_rows, Index want_cols) {
  throw InputError(what, " is [", rows, ", ", cols, "]; expected [", want_rows, ", ", want_cols, "]");
}

void check_shape(const char* what, const auto& view, Index rows, Index cols) {
  if (view.rows() != rows || view.cols() != cols) throw_shape_error(what, view.rows(), view.cols(), rows, cols);
}

/// An optional argument is left out by passing an empty view.
void check_optional_row(const char* what, const auto& view, Index cols) {
  if (!view.empty()) check_shape(what, view, 1, cols);
}

inline void check_multiple(const char* what, Index size, Index part) {
  if (part <= 0 || size % part != 0) throw InputError(what, " is ", size, "; expected a multiple of ", part);
}

}  // namespace lamina::detail
