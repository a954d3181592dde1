#pragma once

#include <string_view>

#include "sentencepiece.hpp"

namespace lamina::test {

/// The input is a merges.txt.
inline void fuzz_merges(std::string_view input) {
  static const TempFolder folder;
  write_file(folder / "config.json", R"({"model_type": "gpt2"})");
  write_file(folder / "vocab.json", R"({"t": 0, "h": 1, "e": 2, "Ġ": 3, "th": 4, "he": 5, "the": 6, "Ġthe": 7})");
  write_file(folder / "merges.txt", input);
  exercise_tokenizer(folder);
}

}  // namespace lamina::test
