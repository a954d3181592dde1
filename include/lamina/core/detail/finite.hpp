#pragma once

// For checks in templates and inline functions. A user of lamina::compiled may compile those with -ffast-math, under
// which std::isnan is always false; these bodies are the library's.
namespace lamina::detail {

bool is_nan(double value);
bool is_finite(double value);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/core/detail/finite.ipp>
#endif
