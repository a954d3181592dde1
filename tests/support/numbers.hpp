#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include <doctest/doctest.h>

#include <lamina/bench/timing.hpp>

namespace lamina::test {

using bench::random_values;

/// The largest absolute difference; infinite if the sizes differ or a value is NaN.
inline double max_difference(std::span<const float> a, std::span<const float> b) {
  double largest = a.size() == b.size() ? 0.0 : HUGE_VAL;
  for (std::size_t at = 0; at < std::min(a.size(), b.size()); ++at) {
    const double difference = a[at] == b[at] ? 0.0 : std::abs(static_cast<double>(a[at]) - b[at]);
    largest = std::max(largest, std::isnan(difference) ? HUGE_VAL : difference);
  }
  return largest;
}

/// Seeded choices for property tests.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  Index between(Index least, Index most) { return least + static_cast<Index>(random_.bits() % (most - least + 1)); }
  bool coin() { return between(0, 1) == 1; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// Uniform in [-1, 1).
  std::vector<float> values(Index count) { return random_values(count, random_.bits()); }

 private:
  detail::Random random_;
};

}  // namespace lamina::test
