#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/strings.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

struct Merge {
  std::int64_t rank;
  TokenId id;
};

/// Keeps joining the neighbours in `ids[first..]` with the lowest rank, leftmost first, in O(n log n).
/// `find(left_id, right_id, begin, end)` gives the merge, if any, of a pair that covers those initial symbols.
template <class Find>
void merge_symbols(std::vector<TokenId>& ids, std::size_t first, Find find) {
  constexpr TokenId kGone = -1;
  const std::size_t count = ids.size() - first;
  if (count < 2) return;
  TokenId* symbols = &ids[first];
  struct Link {
    std::size_t previous, next;
  };
  std::vector<Link> links(count);
  for (std::size_t at = 0; at < count; ++at) links[at] = {at - 1, at + 1};

  using Candidate = std::tuple<std::int64_t, std::size_t, std::size_t, TokenId>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
  const auto offer = [&](std::size_t left) {
    const std::size_t right = links[left].next;
    if (right == count) return;
    const std::optional<Merge> merge = find(symbols[left], symbols[right], left, links[right].next);
    if (merge) queue.emplace(merge->rank, left, links[right].next, merge->id);
  };
  for (std::size_t at = 0; at < count; ++at) offer(at);

  while (!queue.empty()) {
    const auto [rank, left, end, id] = queue.top();
    queue.pop();
    const std::size_t right = links[left].next;
    if (symbols[left] == kGone || right == count || links[right].next != end) continue;  // One side has since merged.
    symbols[left] = id;
    symbols[right] = kGone;
    links[left].next = end;
    if (end != count) links[end].previous = left;
    if (left != 0) offer(links[left].previous);
    offer(left);
  }
  ids.erase(std::remove(ids.end() - static_cast<std::ptrdiff_t>(count), ids.end(), kGone), ids.end());
}

/// Byte-pair encoding by a list of merges: the `model` of a tokenizer.json, or a merges.txt.
class Bpe {
 public:
  static void read_vocab(const JsonField& vocab, Vocabulary& vocabulary) {
    vocab.for_each_member(
        [&](const std::string& token, const JsonField& id) { vocabulary.add_piece(token, read_id(id)); });
  }

  static void read_pieces(const JsonField& model, Vocabulary& vocabulary) { read_vocab(model["vocab"], vocabulary); }

  /// With no merges yet.
  explicit Bpe(const Vocabulary& vocabulary) {
    for (char32_t code = 0; code < early_characters_.size(); ++code) {
      std::string character;
      append_char(character, code);
      early_characters_[code] = vocabulary.find_plain(character);
    }
  }

  Bpe(const JsonField& model, const Vocabulary& vocabulary) : Bpe(vocabulary) {
    byte_fallback_ = model["byte_fallback"].flag(false);
    fuse_unknown_ = model["fuse_unk"].flag(false);
    ignore_merges_ = model["ignore_merges"].flag(false);
    if (model["dropout"] && model["dropout"].number() != 0) model["dropout"].refuse();
    for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      if (model[affix] && !model[affix].string().empty()) model[affix].refuse();
    }
    if (const JsonField unknown = model["unk_token"]) {
      unknown_ = vocabulary.find(unknown.string());
      unknown.expect(unknown_.has_value(), "a token of the vocabulary");
    }
    Index rank = 0;
    model["merges"].for_each_item([&](const JsonField& merge) { read_merge(merge, rank++, vocabulary); });
  }

  /// False if either token, or the two joined, is no piece.
  bool add_merge(std::string_view left, std::string_view right, Index rank, const Vocabulary& vocabulary) {
    const auto left_id = vocabulary.find_piece(left), right_id = vocabulary.find_piece(right);
    const auto joined = vocabulary.find_piece(std::string(left).append(right));
    if (!left_id || !right_id || !joined) return false;
    if (!vocabulary.is_special(*joined)) merges_[pair(*left_id, *right_id)] = {rank, *joined};
    return true;
  }

  void operator()(const Vocabulary& vocabulary, std::string_view word, std::vector<TokenId>& ids) const {
    if (const auto whole = ignore_merges_ ? vocabulary.find_plain(word) : std::nullopt) return ids.push_back(*whole);
    const std::size_t first = ids.size();
    for_each_char(word, [&](std::string_view bytes, char32_t code) {
      const auto id = code < early_characters_.size() ? early_characters_[code] : vocabulary.find_plain(bytes);
      if (id) return ids.push_back(*id);
      if (byte_fallback_ && vocabulary.append_fallback(bytes, ids)) return;
      // A character that was made a special token, such as a padding "!", has no other spelling.
      if (const auto special = unknown_ ? std::nullopt : vocabulary.find_piece(bytes)) return ids.push_back(*special);
      if (unknown_ && !(fuse_unknown_ && ids.size() > first && ids.back() == *unknown_)) ids.push_back(*unknown_);
    });
    merge_symbols(ids, first, [&](TokenId left, TokenId right, std::size_t, std::size_t) {
      const auto found = merges_.find(pair(left, right));
      return found == merges_.end() ? std::nullopt : std::optional(found->second);
    });
  }

 private:
  static std::int64_t pair(TokenId left, TokenId right) { return std::int64_t{left} * (kMaxTokenId + 1) + right; }

  /// A merge is `"a b"` in older files and `["a", "b"]` in newer ones.
  void read_merge(const JsonField& merge, Index rank, const Vocabulary& vocabulary) {
    std::string left, right;
    if (merge.is_string()) {
      const std::size_t space = merge.string().find(' ');
      merge.expect(space != std::string::npos, "two tokens with a space between them");
      left = merge.string().substr(0, space);
      right = merge.string().substr(space + 1);
    } else {
      left = merge.item(0).string();
      right = merge.item(1).string();
    }
    merge.expect(add_merge(left, right, rank, vocabulary), "two tokens of the vocabulary that join into a third");
  }

  bool byte_fallback_ = false, fuse_unknown_ = false, ignore_merges_ = false;
  std::optional<TokenId> unknown_;
  /// The ids of the first code points, among which is the whole byte alphabet. They spare most text a hash.
  std::array<std::optional<TokenId>, 512> early_characters_;
  std::unordered_map<std::int64_t, Merge> merges_;
};

}  // namespace lamina::text::detail
