#pragma once

#include <cstdint>
#include <vector>

#include <lamina/core/types.hpp>
#include <lamina/generate/detail/json/parser.hpp>
#include <lamina/generate/detail/json/token_index.hpp>
#include <lamina/generate/detail/json/token_set.hpp>
#include <lamina/generate/detail/json/token_trie.hpp>

namespace lamina::detail::json {

/// Finds the tokens that a parser takes next. It keeps only scratch memory between calls.
class TokenFinder {
 public:
  /// Leaves the parser as it was. The result lasts until the next call.
  const TokenSet& find(const TokenIndex& index, Parser& parser, Cursor at) {
    const std::uint32_t free_characters = at.free_characters();
    found_ = index.plain(free_characters);
    if (free_characters > 0) {
      walk(index.others_in_strings(), parser, at);
      if (at.scalar.listed.empty()) return found_;
      at.scalar.free_length = 0;  // What is left are the listed words, which may be longer than a free string.
    }
    walk(index.all(), parser, at);
    return found_;
  }

 private:
  /// A node on the way down, with the children that are still to be tried.
  struct Level {
    Cursor at;
    Parser::Mark mark;
    TokenTrie::Node next, end;
  };

  void walk(const TokenTrie& trie, Parser& parser, const Cursor& start) {
    const Parser::Mark before = parser.mark();
    const auto enter = [&](TokenTrie::Node node, const Cursor& at) {
      for (const TokenId id : trie.tokens(node)) found_.add(id);
      const TokenTrie::Node first = trie.first_child(node), end = trie.first_child(node + 1);
      if (first < end) path_.push_back({at, parser.mark(), first, end});
    };
    path_.clear();
    enter(TokenTrie::kRoot, start);
    while (!path_.empty()) {
      Level& level = path_.back();
      const TokenTrie::Node node = level.next++;
      Cursor at = level.at;
      parser.rewind(level.mark);
      if (level.next == level.end) path_.pop_back();
      if (parser.advance(at, trie.byte(node))) enter(node, at);
    }
    parser.rewind(before);
  }

  TokenSet found_;
  std::vector<Level> path_;
};

}  // namespace lamina::detail::json
