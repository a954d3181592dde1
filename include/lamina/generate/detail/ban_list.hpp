#pragma once

#include <span>
#include <vector>

#include <lamina/generate/bans.hpp>

namespace lamina::detail {

/// Follows one stream on the host, and lists the ids that TokenBans rule out as its next.
class BanList {
 public:
  /// The text so far is kept.
  void set(const TokenBans& bans, std::span<const TokenId> stop_ids);

  /// Whether any id can ever be banned.
  bool active() const { return active_; }

  /// The ids that are banned whatever the text.
  std::span<const TokenId> always() const { return bans_.suppress_tokens; }

  /// Adds ids that have entered the stream to the text.
  void append(std::span<const TokenId> ids);

  /// Lets the text grow by this many ids without an allocation.
  void reserve(Index more);

  /// The other banned ids, after `new_tokens` of the answer in a stream of `length` positions. The list is padded with
  /// -1 to a size that seldom changes, since a replayed step is recorded for one size.
  std::span<const TokenId> list(Index new_tokens, Index length);

 private:
  void ban_repeats();

  TokenBans bans_;  // Words of one id have been moved to `suppress_tokens`.
  std::vector<TokenId> stop_ids_;
  bool active_ = false;
  std::vector<TokenId> text_;
  std::vector<TokenId> listed_;
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/generate/detail/ban_list.ipp>
#endif
