#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include <lamina/core/types.hpp>

namespace lamina::detail {

/// The least of `weights` that top-k and then top-p keep; ties at a cut all stay. A `top_k` of 0 keeps all. `ranked` is
/// working memory, which a caller may keep so as not to allocate again.
inline double least_kept(std::span<const double> weights, Index top_k, double top_p, std::vector<double>& ranked) {
  ranked.resize(top_k > 0 ? std::min<Index>(top_k, std::ssize(weights)) : std::ssize(weights));
  std::partial_sort_copy(weights.begin(), weights.end(), ranked.begin(), ranked.end(), std::greater{});
  if (top_p >= 1.0) return ranked.back();
  double total = 0.0;
  for (const double weight : weights) total += weight >= ranked.back() ? weight : 0.0;
  auto last = ranked.begin();
  for (double above = *last; last + 1 != ranked.end() && above < top_p * total;) above += *++last;
  return *last;
}

}  // namespace lamina::detail
