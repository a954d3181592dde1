#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <lamina/checkpoint/detail/tokenizer_settings.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/byte_tokens.hpp>
#include <lamina/text/detail/strings.hpp>

namespace lamina::text::detail {

/// Tokens and their ids. A *piece* is a token of the subword model; added tokens are laid over the pieces.
class Vocabulary {
 public:
  struct Entry {
    std::string token;
    bool special = false;
  };

  void add_piece(std::string_view token, TokenId id) {
    pieces_.insert_or_assign(std::string(token), id);
    entry(id).token = token;
  }

  void add_token(std::string_view token, TokenId id, bool special) {
    added_.insert_or_assign(std::string(token), id);
    entry(id) = {std::string(token), special};
  }

  Index size() const { return std::ssize(entries_); }

  /// Null for an id that has no token.
  const Entry* at(TokenId id) const {
    if (id < 0 || id >= size()) return nullptr;
    const Entry& found = entries_[static_cast<std::size_t>(id)];
    return found.token.empty() ? nullptr : &found;
  }

  bool is_special(TokenId id) const { return at(id) != nullptr && at(id)->special; }

  std::optional<TokenId> find_piece(std::string_view token) const { return find_in(pieces_, token); }
  std::optional<TokenId> find_added(std::string_view token) const { return find_in(added_, token); }
  std::optional<TokenId> find(std::string_view token) const {
    const auto id = find_added(token);
    return id ? id : find_piece(token);
  }

  /// A piece that plain text may become. Special tokens are often pieces too, and text must not reach them.
  std::optional<TokenId> find_plain(std::string_view token) const {
    const auto id = find_piece(token);
    return id && is_special(*id) ? std::nullopt : id;
  }

  /// Appends the `<0x..>` piece of each byte, or nothing if one is missing.
  bool append_fallback(std::string_view bytes, std::vector<TokenId>& ids) const {
    const std::size_t before = ids.size();
    for (const char byte : bytes) {
      const auto id = find_piece(to_fallback_token(byte));
      if (!id) {
        ids.resize(before);
        return false;
      }
      ids.push_back(*id);
    }
    return true;
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Map = std::unordered_map<std::string, TokenId, Hash, std::equal_to<>>;

  static std::optional<TokenId> find_in(const Map& map, std::string_view token) {
    const auto found = map.find(token);
    return found == map.end() ? std::nullopt : std::optional(found->second);
  }

  Entry& entry(TokenId id) {
    if (id >= size()) entries_.resize(static_cast<std::size_t>(id) + 1);
    return entries_[static_cast<std::size_t>(id)];
  }

  Map pieces_, added_;
  std::vector<Entry> entries_;
};

}  // namespace lamina::text::detail
