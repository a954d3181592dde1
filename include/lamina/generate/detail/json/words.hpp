#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/detail/utf8.hpp>

namespace lamina::detail::json {

using WordId = std::uint32_t;
inline constexpr WordId kNoWord = std::numeric_limits<WordId>::max();

/// The code points from `first` to `last`. There are none by default.
struct CodeRange {
  char32_t first = 1, last = 0;

  bool empty() const { return first > last; }
};

inline CodeRange overlap(CodeRange a, CodeRange b) { return {std::max(a.first, b.first), std::min(a.last, b.last)}; }

/// The words that start with the same `size` bytes.
struct Prefix {
  WordId begin = 0, end = 0;
  std::uint32_t size = 0;

  /// Whether any of the sorted `words` is among them.
  bool starts_any(std::span<const WordId> words) const {
    const auto next = std::ranges::lower_bound(words, begin);
    return next != words.end() && *next < end;
  }
};

/// The keys, strings and spellings of numbers in a schema. Ids follow their order, so a prefix is a range of ids.
class Words {
 public:
  Words() = default;
  explicit Words(std::vector<std::string> words) : words_(std::move(words)) {
    std::ranges::sort(words_);
    words_.erase(std::unique(words_.begin(), words_.end()), words_.end());
  }

  const std::string& operator[](WordId id) const { return words_[id]; }

  /// The word must be there.
  WordId id_of(const std::string& word) const {
    return static_cast<WordId>(std::ranges::lower_bound(words_, word) - words_.begin());
  }

  Prefix all() const { return {0, static_cast<WordId>(words_.size()), 0}; }

  /// The word that has nothing after the prefix, or kNoWord.
  WordId whole(Prefix prefix) const {
    return prefix.begin < prefix.end && words_[prefix.begin].size() == prefix.size ? prefix.begin : kNoWord;
  }

  /// Those words whose next character is one of `codes`. The result's size counts that character if they all share it.
  Prefix narrow(Prefix prefix, CodeRange codes) const {
    if (whole(prefix) != kNoWord) ++prefix.begin;
    if (prefix.begin == prefix.end || codes.empty()) return {};
    const auto next = [&](const std::string& word) { return first_char(std::string_view(word).substr(prefix.size)); };
    const auto begin = std::partition_point(words_.begin() + prefix.begin, words_.begin() + prefix.end,
                                            [&](const std::string& word) { return next(word).code < codes.first; });
    const auto end = std::partition_point(begin, words_.begin() + prefix.end,
                                          [&](const std::string& word) { return next(word).code <= codes.last; });
    if (begin == end) return {};
    return {static_cast<WordId>(begin - words_.begin()), static_cast<WordId>(end - words_.begin()),
            static_cast<std::uint32_t>(prefix.size + next(*begin).size)};
  }

 private:
  std::vector<std::string> words_;
};

}  // namespace lamina::detail::json
