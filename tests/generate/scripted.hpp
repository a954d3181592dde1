#pragma once

#include <string>
#include <vector>

#include "support/tiny_llama.hpp"

namespace lamina::test {

/// A decoder over a few pieces of text. An id past them gives nothing.
struct Words {
  std::vector<std::string> pieces;
  std::string rest = {};

  std::string push(TokenId id) const { return id < std::ssize(pieces) ? pieces[id] : ""; }
  std::string finish() const { return rest; }
};

/// Makes a model answer `script` after a prompt of that length.
inline LogitsHook saying(Ids script, Index prompt_length) {
  return [script = std::move(script), prompt_length](std::span<float> logits, std::span<const TokenId> text) {
    logits[script.at(text.size() - prompt_length)] = 1e9F;
  };
}

}  // namespace lamina::test
