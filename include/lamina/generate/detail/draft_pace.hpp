#pragma once

#include <lamina/core/types.hpp>

namespace lamina::detail {

/// How much a stream should draft, from how often its recent guesses were right. It goes by outcomes and not by the
/// clock, so that a run can be repeated.
class DraftPace {
 public:
  /// `cost` is that of one drafted token, in plain steps.
  explicit DraftPace(double cost) : cost_(cost) {}

  /// The length, up to `most`, that promises the most tokens for its cost. Where no draft pays, a single token is still
  /// tried now and then, as the text may have changed.
  Index allowance(Index most) {
    const double chance = right_ / (right_ + wrong_);
    double tokens = 1.0;
    Index length = 0;
    for (double reach = chance; length < most; reach *= chance, ++length) {
      if (reach * (1.0 + cost_ * static_cast<double>(length)) <= cost_ * tokens) break;
      tokens += reach;
    }
    return length == 0 && static_cast<double>(++idle_steps_) * kShareForTries >= cost_ ? 1 : length;
  }

  void judge(Index drafted, Index accepted) {
    right_ = kMemory * right_ + static_cast<double>(accepted);
    wrong_ = kMemory * wrong_ + (accepted < drafted ? 1.0 : 0.0);
    idle_steps_ = 0;
  }

 private:
  static constexpr double kMemory = 0.85;         // What is left of an outcome after the next.
  static constexpr double kShareForTries = 0.02;  // Of the time, while drafts do not pay.

  double cost_;
  double right_ = 3.0;
  double wrong_ = 1.0;
  Index idle_steps_ = 0;
};

}  // namespace lamina::detail
