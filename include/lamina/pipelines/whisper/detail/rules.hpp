#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>

// Which token Whisper may write next, and what the tokens of a window mean. A timestamp counts the encoder's rows.
namespace lamina::detail::whisper {

/// The vocabulary has the text, then `end`, other controls, and from `first_time` on the timestamps.
struct Rules {
  TokenId end = 0;
  TokenId first_time = 0;  ///< It follows the token that asks for none.
  std::optional<Index> latest_start;
  std::vector<TokenId> suppressed;
  std::vector<TokenId> suppressed_first;

  bool is_time(TokenId id) const { return id >= first_time; }

  /// The best token that may follow those `written`. It changes the logits.
  TokenId choose(std::span<float> logits, std::span<const TokenId> written, bool timed) const {
    check_result(logits);
    for (const TokenId id : suppressed) ban(logits, id, id + Index{1});
    for (const TokenId id : written.empty() ? std::span(suppressed_first) : std::span<const TokenId>())
      ban(logits, id, id + Index{1});
    if (timed) ban_untimely(logits, written);
    return static_cast<TokenId>(std::ranges::max_element(logits) - logits.begin());
  }

 private:
  static constexpr float kBanned = -std::numeric_limits<float>::infinity();

  static void ban(std::span<float> logits, Index from, Index to) {
    for (Index id = std::max<Index>(from, 0); id < std::min(to, std::ssize(logits)); ++id) logits[id] = kBanned;
  }

  /// Timestamps open and close each segment, and never go back. Text gives way where they together are likelier.
  void ban_untimely(std::span<float> logits, std::span<const TokenId> written) const {
    const Index all = std::ssize(logits);
    ban(logits, first_time - 1, first_time);
    if (written.empty()) {
      ban(logits, 0, first_time);
      return ban(logits, first_time + latest_start.value_or(all) + 1, all);
    }
    const bool closes = is_time(written.back()) && written.size() > 1 && !is_time(written[written.size() - 2]);
    if (closes) ban(logits, 0, end);
    if (!closes && is_time(written.back())) return ban(logits, first_time, all);
    ban(logits, first_time, std::ranges::max(written) + (closes ? 0 : 1));

    const float best_text = std::ranges::max(logits.first(first_time));
    double times = 0.0;
    for (const float logit : logits.subspan(first_time)) times += std::exp(double{logit} - best_text);
    if (times > 1.0) ban(logits, 0, first_time);
  }
};

/// Tokens between two times.
struct Stretch {
  Index start = 0;
  Index end = 0;
  std::vector<TokenId> tokens;
};

/// What a window has settled.
struct Settled {
  std::vector<Stretch> stretches;
  Index rows = 0;  ///< Where the next window starts.
};

/// `rows` of the window hold audio. A last stretch that was opened and not closed is left to the next window, unless it
/// is the only one.
inline Settled settle(const Rules& rules, std::span<const TokenId> written, Index rows) {
  Settled settled{.rows = rows};
  Stretch open{.end = rows};
  bool opened = false;
  for (const TokenId id : written) {
    if (!rules.is_time(id)) {
      open.tokens.push_back(id);
      continue;
    }
    const Index time = std::min<Index>(id - rules.first_time, rows);
    opened = open.tokens.empty();
    if (!opened) settled.stretches.push_back({open.start, time, std::move(open.tokens)});
    open = {time, rows};
  }
  if (opened && !settled.stretches.empty() && settled.stretches.back().end > 0) {
    settled.rows = settled.stretches.back().end;
  } else if (!open.tokens.empty()) {
    settled.stretches.push_back(std::move(open));
  }
  return settled;
}

}  // namespace lamina::detail::whisper
