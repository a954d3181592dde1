#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <lamina/core/types.hpp>

namespace lamina::detail::json {

/// Tokens by their bytes. Nodes are numbered level by level, so a walk that refuses most of a node's children reads
/// only one short run of bytes for them.
class TokenTrie {
 public:
  using Node = std::uint32_t;
  static constexpr Node kRoot = 0;

  TokenTrie() = default;

  /// `sorted` lists the tokens to hold, in the order of their bytes.
  TokenTrie(std::span<const TokenId> sorted, const std::vector<std::string>& bytes_by_id) : bytes_(1, '\0') {
    struct Branch {
      std::size_t begin, end, depth;
    };
    const auto token = [&](std::size_t at) -> const std::string& { return bytes_by_id[sorted[at]]; };
    std::vector<Branch> branches = {{0, sorted.size(), 0}};
    for (std::size_t node = 0; node < branches.size(); ++node) {
      auto [at, end, depth] = branches[node];
      starts_.push_back({static_cast<Node>(branches.size()), static_cast<std::uint32_t>(tokens_.size())});
      for (; at < end && token(at).size() == depth; ++at) tokens_.push_back(sorted[at]);
      while (at < end) {
        const std::size_t begin = at;
        bytes_ += token(at)[depth];
        while (at < end && token(at)[depth] == bytes_.back()) ++at;
        branches.push_back({begin, at, depth + 1});
      }
    }
    starts_.push_back({static_cast<Node>(branches.size()), static_cast<std::uint32_t>(tokens_.size())});
  }

  /// The children of a node are those from this up to the first child of the next node.
  Node first_child(Node node) const { return starts_[node].child; }

  /// The byte that leads to a node.
  char byte(Node node) const { return bytes_[node]; }

  /// The tokens that end at a node.
  std::span<const TokenId> tokens(Node node) const {
    return {tokens_.data() + starts_[node].token, tokens_.data() + starts_[node + 1].token};
  }

 private:
  struct Start {
    Node child;
    std::uint32_t token;
  };

  std::string bytes_;
  std::vector<Start> starts_;
  std::vector<TokenId> tokens_;
};

}  // namespace lamina::detail::json
