#pragma once

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>

namespace lamina::detail {

inline Index checked_rate(Index rate) {
  constexpr Index least = 100;
  constexpr Index most = 1'000'000;
  if (rate < least || rate > most) {
    throw InputError("a sample rate must be from ", least, " to ", most, " Hz, not ", rate);
  }
  return rate;
}

}  // namespace lamina::detail
