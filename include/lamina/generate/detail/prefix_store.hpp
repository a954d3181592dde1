#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <lamina/core/state.hpp>

namespace lamina::detail {

inline Index shared_length(std::span<const TokenId> a, std::span<const TokenId> b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

/// Keys and values serve only a stream with the adapter that made them.
template <Backend B>
struct AdapterUse {
  std::shared_ptr<const Adapter<B>> adapter;
  float scale = 1.0F;

  static AdapterUse of(const State<B>& state) { return {state.adapter(), state.adapter_scale()}; }
  bool operator==(const AdapterUse&) const = default;
};

/// How much of `wanted` a state can supply, whose positions hold the start of `text`.
template <Backend B>
Index reusable_length(const State<B>& state, std::span<const TokenId> text, std::span<const TokenId> wanted,
                      const AdapterUse<B>& adapter_use) {
  if (AdapterUse<B>::of(state) != adapter_use) return 0;
  const Index length = shared_length(text.first(state.position()), wanted);
  return state.can_rewind(length) ? length : 0;
}

/// The states of ended requests, for later ones that start alike.
template <Backend B>
class PrefixStore {
 public:
  struct Kept {
    State<B> state;
    std::vector<TokenId> text;  ///< One id for each position.
  };

  explicit PrefixStore(Index most) : most_(most) {}

  Index size() const { return std::ssize(kept_); }
  Index bytes() const {
    Index total = 0;
    for (const Kept& kept : kept_) total += kept.state.bytes();
    return total;
  }

  /// The most of `wanted` that one state holds. That state becomes newest().
  Index find(std::span<const TokenId> wanted, const AdapterUse<B>& adapter_use) {
    Index longest = 0;
    auto best = kept_.begin();
    for (auto kept = kept_.begin(); kept != kept_.end(); ++kept) {
      const Index length = reusable_length(kept->state, kept->text, wanted, adapter_use);
      if (length <= longest) continue;
      longest = length;
      best = kept;
    }
    if (longest > 0) kept_.splice(kept_.begin(), kept_, best);
    return longest;
  }

  const Kept& newest() const { return kept_.front(); }

  State<B> take_newest() {
    State<B> state = std::move(kept_.front().state);
    kept_.pop_front();
    return state;
  }

  void drop_oldest() { kept_.pop_back(); }

  /// Of two states where one can stand for the other, only the longer stays.
  void keep(State<B> state, std::vector<TokenId> text) {
    text.resize(state.position());
    const AdapterUse<B> adapter_use = AdapterUse<B>::of(state);
    if (most_ == 0 || find(text, adapter_use) == std::ssize(text)) return;
    kept_.remove_if([&](const Kept& kept) {
      return reusable_length(state, text, kept.text, AdapterUse<B>::of(kept.state)) == std::ssize(kept.text);
    });
    kept_.push_front({std::move(state), std::move(text)});
    if (size() > most_) drop_oldest();
  }

 private:
  Index most_;
  std::list<Kept> kept_;  // The last used comes first.
};

}  // namespace lamina::detail
