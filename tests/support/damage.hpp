#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <lamina/core/error.hpp>

#include "numbers.hpp"

namespace lamina::test {

/// Gives `read` seeded copies of `clean`, with up to three of the first `reach` bytes changed, mostly to others of
/// those. Each must be read or refused with an `Expected`, and both must happen. tests/fuzz does the same at length.
template <class Expected = Error>
void check_random_damage(const std::string& clean, int rounds, auto read, std::size_t reach = std::string::npos) {
  const Index last = std::ssize(std::string_view(clean).substr(0, reach)) - 1;
  int refused = 0;
  for (int seed = 0; seed < rounds; ++seed) {
    INFO("seed ", seed);
    Dice dice(seed);
    std::string damaged = clean;
    for (Index edits = dice.between(1, 3); edits > 0; --edits) {
      const char likely = dice.coin() ? clean[dice.between(0, last)] : static_cast<char>(dice.between('0', '9'));
      damaged[dice.between(0, last)] = dice.between(0, 3) == 0 ? static_cast<char>(dice.between(0, 255)) : likely;
    }
    try {
      read(damaged);
    } catch (const Expected&) {
      ++refused;
    }
  }
  CHECK(refused > 0);
  CHECK(refused < rounds);
}

}  // namespace lamina::test
