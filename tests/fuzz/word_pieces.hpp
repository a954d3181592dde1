#pragma once

#include <string_view>

#include "sentencepiece.hpp"

namespace lamina::test {

/// The input is a vocab.txt.
inline void fuzz_word_pieces(std::string_view input) {
  static const TempFolder folder;
  write_file(folder / "config.json", R"({"model_type": "bert"})");
  write_file(folder / "vocab.txt", input);
  exercise_tokenizer(folder);
}

}  // namespace lamina::test
