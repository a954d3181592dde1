#pragma once

#include <string>
#include <string_view>

#include <lamina/text/detail/piece_classes.hpp>
#include <lamina/text/tokenizer.hpp>

#include "../support/files.hpp"

namespace lamina::test {

/// Opens a folder's tokenizer and runs it both ways.
inline void exercise_tokenizer(const TempFolder& folder) {
  const text::Tokenizer loaded(folder.path());
  loaded.decode(loaded.encode(" the  wörld\t\uFB01 \uFF21\uFF22 e\u0301<s><tool>你好 ", {.add_special_tokens = true}));
}

/// The input is a model file; its length picks the tokenizer's class, or none.
inline void fuzz_sentencepiece(std::string_view input) {
  static const TempFolder bare, classed;
  const auto& classes = text::detail::kPieceClasses;
  const std::size_t choice = input.size() % (2 * classes.size());
  const TempFolder& folder = choice < classes.size() ? classed : bare;
  if (choice < classes.size()) {
    write_file(folder / "tokenizer_config.json", detail::concat(R"({"tokenizer_class": ")", classes[choice], "\"}"));
  }
  write_file(folder / "tokenizer.model", input);
  exercise_tokenizer(folder);
}

}  // namespace lamina::test
