#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/detail/utf8.hpp>
#include <lamina/core/types.hpp>
#include <lamina/generate/detail/json/char_reader.hpp>
#include <lamina/generate/detail/json/token_set.hpp>
#include <lamina/generate/detail/json/token_trie.hpp>

namespace lamina::detail::json {

/// A vocabulary, arranged to find the tokens that can come next.
///
/// Inside a string nearly all can, and a walk over them would take milliseconds. But most are plain: they only add
/// characters, so whether they fit depends on their length alone, whatever the schema.
class TokenIndex {
 public:
  explicit TokenIndex(std::vector<std::string> bytes_by_id) : bytes_(std::move(bytes_by_id)) {
    std::vector<TokenId> sorted(bytes_.size());
    std::iota(sorted.begin(), sorted.end(), 0);
    std::erase_if(sorted, [&](TokenId id) { return bytes(id).empty(); });
    std::ranges::sort(sorted, {}, [&](TokenId id) { return bytes(id); });
    all_ = TokenTrie(sorted, bytes_);

    std::vector<std::vector<TokenId>> plain_by_length(kMaxPlainLength + 1);
    std::vector<TokenId> others;
    for (const TokenId id : sorted) {
      std::string_view rest = bytes(id);
      const std::size_t length = skip_plain_characters(rest);
      if (rest.empty() && length <= kMaxPlainLength) {
        plain_by_length[length].push_back(id);
      } else if (rest.empty() || rest.front() == '"' || rest.front() == '\\') {
        others.push_back(id);
      }
    }
    others_in_strings_ = TokenTrie(others, bytes_);
    TokenSet so_far(bytes_.size());
    for (const std::vector<TokenId>& ids : plain_by_length) {
      for (const TokenId id : ids) so_far.add(id);
      plain_.push_back(so_far);
    }
  }

  /// Empty for an id outside the table.
  std::string_view bytes(TokenId id) const {
    return id >= 0 && id < std::ssize(bytes_) ? bytes_[static_cast<std::size_t>(id)] : std::string_view();
  }

  const TokenTrie& all() const { return all_; }

  /// The plain tokens that begin at most `length` characters.
  const TokenSet& plain(std::size_t length) const { return plain_[std::min(length, kMaxPlainLength)]; }

  /// The tokens that are not plain, and yet can follow a whole character of a string.
  const TokenTrie& others_in_strings() const { return others_in_strings_; }

 private:
  static constexpr std::size_t kMaxPlainLength = 32;  // Each length costs a set, and few tokens are longer.

  /// Returns their number. The last may be cut short.
  static std::size_t skip_plain_characters(std::string_view& bytes) {
    std::size_t length = 0;
    for (; !bytes.empty() && !needs_escape(bytes.front()); ++length) {
      const Utf8Char next = first_char(bytes);
      if (next.kind == Utf8Char::Kind::invalid) break;
      bytes.remove_prefix(next.size);
    }
    return length;
  }

  std::vector<std::string> bytes_;
  TokenTrie all_, others_in_strings_;
  std::vector<TokenSet> plain_;
};

}  // namespace lamina::detail::json
