#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace lamina::text::detail {

/// Finds which of a set of keys a text starts with.
class Trie {
 public:
  void insert(std::string_view key, std::int32_t value) {
    if (key.empty()) return;
    starts_.set(static_cast<unsigned char>(key.front()));
    std::size_t node = 0;
    for (const char byte : key) {
      const auto [child, is_new] = children_.try_emplace(edge(node, byte), values_.size());
      if (is_new) values_.push_back(kNone);
      node = child->second;
    }
    values_[node] = value;
  }

  /// Calls `visit(size, value)` for each key that starts `text`, shortest first.
  template <class Visit>
  void for_each_prefix(std::string_view text, Visit visit) const {
    if (text.empty() || !starts_[static_cast<unsigned char>(text.front())]) return;
    for (std::size_t node = 0, at = 0; at < text.size(); ++at) {
      const auto child = children_.find(edge(node, text[at]));
      if (child == children_.end()) return;
      node = child->second;
      if (values_[node] != kNone) visit(at + 1, values_[node]);
    }
  }

 private:
  static constexpr std::int32_t kNone = -1;
  static std::uint64_t edge(std::uint64_t node, char byte) { return node << 8 | static_cast<unsigned char>(byte); }

  std::bitset<256> starts_;  // Spares most positions of a text the hash lookup.
  std::unordered_map<std::uint64_t, std::size_t> children_;
  std::vector<std::int32_t> values_{kNone};
};

}  // namespace lamina::text::detail
