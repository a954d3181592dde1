#pragma once

#include <span>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>

// For checks in templates and inline functions. A user of lamina::compiled may compile those with -ffast-math, under
// which std::isnan is always false; these bodies are the library's.
namespace lamina::detail {

bool is_nan(double value);
bool is_finite(double value);
bool holds_nan(std::span<const float> values);

/// A model's numbers are no longer numbers.
class NanError : public InputError {
 public:
  using InputError::InputError;
};

/// Throws the NanError, whose message says how to find the cause.
[[noreturn]] void refuse_nan();

/// Throws it for a model's samples, vectors or raw scores, unless all are finite.
void check_result(std::span<const float> values);

/// Throws it for ids among which op::RefuseNan has left its mark.
void check_chosen(std::span<const TokenId> ids);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/core/detail/finite.ipp>
#endif
