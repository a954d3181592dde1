#pragma once

#include <algorithm>

#include <lamina/core/types.hpp>

namespace lamina::detail {

/// How much a stream may draft. Drafts grow while they are right, and pause for ever longer while they are wrong. It
/// goes by outcomes and not by the clock, so that a run can be repeated.
class DraftPace {
 public:
  /// For the coming step.
  Index allowance() {
    if (pause_ == 0) return length_;
    --pause_;
    return 0;
  }

  void judge(Index drafted, Index accepted) {
    if (accepted == drafted) {
      length_ = std::max(length_, 2 * drafted + 1);
    } else if (2 * accepted < drafted) {
      length_ = std::max(accepted + 1, std::min(length_, drafted) / 2);
    }
    if (accepted > 0) {
      next_pause_ /= 2;
    } else {
      pause_ = next_pause_;
      next_pause_ = std::min(2 * next_pause_ + 1, kLongestPause);
    }
  }

 private:
  static constexpr Index kLongestPause = 63;

  Index length_ = 3;
  Index pause_ = 0;
  Index next_pause_ = 0;
};

}  // namespace lamina::detail
