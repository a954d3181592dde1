#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <lamina/generate/json_matcher.hpp>

namespace lamina::test {

/// The input is a schema, a zero byte and a text. A byte of the text that is refused picks a token that is allowed.
inline void fuzz_json_matcher(std::string_view input) {
  static const std::vector<std::string> vocabulary = [] {
    std::vector<std::string> tokens;
    for (int byte = 0; byte < 256; ++byte) tokens.emplace_back(1, static_cast<char>(byte));
    tokens.insert(tokens.end(), {"", "ab", "a\":", "\",\"", "\"}]", "],[", "{\"", "1,", "\\ud83d", "é\xE4", "null}"});
    return tokens;
  }();
  static const TokenBytes tokens(vocabulary);
  const auto require = [](bool holds) {
    if (!holds) std::abort();
  };
  const std::string_view schema = input.substr(0, input.find('\0'));
  JsonMatcher matcher(JsonSchema(schema), tokens);
  std::string text;
  try {
    for (const char byte : input.substr(std::min(schema.size() + 1, input.size()), 300)) {
      if (matcher.finished()) break;
      std::vector<float> logits(vocabulary.size());
      matcher.mask(logits);
      TokenId id = static_cast<unsigned char>(byte);
      const auto size = static_cast<TokenId>(logits.size());
      for (TokenId merged = 256; merged < size; ++merged) require(matcher.allows(merged) == (logits[merged] == 0));
      require(matcher.allows(id) == (logits[id] == 0));
      while (std::isinf(logits[id])) id = (id + size - 1) % size;
      matcher.accept(id);
      text += vocabulary[id];
      require(!matcher.complete() || nlohmann::json::accept(text));
    }
  } catch (const Error&) {
    std::abort();  // A dead end, or a token that the mask allowed was refused.
  }
}

}  // namespace lamina::test
