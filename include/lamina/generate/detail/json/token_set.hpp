#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include <lamina/core/types.hpp>

namespace lamina::detail::json {

/// A bit for each token of a vocabulary.
class TokenSet {
 public:
  explicit TokenSet(std::size_t vocabulary = 0) : blocks_((vocabulary + kBlock - 1) / kBlock) {}

  void add(TokenId id) { blocks_[static_cast<std::size_t>(id) / kBlock] |= std::uint64_t{1} << id % kBlock; }

  bool empty() const {
    return std::ranges::all_of(blocks_, [](std::uint64_t block) { return block == 0; });
  }

  /// Sets the logits of all other ids to -infinity.
  void mask(std::span<float> logits) const {
    constexpr float kNever = -std::numeric_limits<float>::infinity();
    for (std::size_t block = 0; block * kBlock < logits.size(); ++block) {
      const std::span<float> part = logits.subspan(block * kBlock, std::min(kBlock, logits.size() - block * kBlock));
      const std::uint64_t allowed = block < blocks_.size() ? blocks_[block] : 0;
      if (allowed == 0 && part.size() == kBlock) {
        std::fill_n(part.begin(), kBlock, kNever);  // A known count, which compilers vectorise at -O2.
        continue;
      }
      for (std::uint64_t rest = ~allowed; rest != 0; rest &= rest - 1) {
        const auto at = static_cast<std::size_t>(std::countr_zero(rest));
        if (at < part.size()) part[at] = kNever;
      }
    }
  }

 private:
  static constexpr std::size_t kBlock = 64;

  std::vector<std::uint64_t> blocks_;
};

}  // namespace lamina::detail::json
