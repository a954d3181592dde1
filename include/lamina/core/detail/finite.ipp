#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

LAMINA_BODY bool is_nan(double value) { return std::isnan(value); }
LAMINA_BODY bool is_finite(double value) { return std::isfinite(value); }

/// Logits pass through here at each token. Runs of a fixed length with no early exit are vectorised even at -O2.
bool holds_any(std::span<const float> values, auto is_bad) {
  constexpr std::size_t run = 256;
  int found = 0;
  for (; values.size() >= run; values = values.subspan(run)) {
    for (std::size_t at = 0; at < run; ++at) found |= static_cast<int>(is_bad(values[at]));
  }
  return found != 0 || std::ranges::any_of(values, is_bad);
}

LAMINA_BODY bool holds_nan(std::span<const float> values) {
  return holds_any(values, [](float value) { return std::isnan(value); });
}

LAMINA_BODY void refuse_nan() {
  throw NanError("the model's result is NaN: its weights or its input hold a NaN, an infinity or too large a value;",
                 " `lamina forward --trace` names the first layer that gives one");
}

LAMINA_BODY void check_result(std::span<const float> values) {
  if (holds_any(values, [](float value) { return !std::isfinite(value); })) refuse_nan();
}

LAMINA_BODY void check_chosen(std::span<const TokenId> ids) {
  if (std::ranges::any_of(ids, [](TokenId id) { return id < 0; })) refuse_nan();
}

}  // namespace lamina::detail
