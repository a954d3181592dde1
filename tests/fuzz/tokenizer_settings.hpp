#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/detail/tokenizer_files.hpp>
#include <lamina/pipelines/wav2vec2/vocabulary.hpp>

#include "sentencepiece.hpp"

namespace lamina::test {

/// The input is the three files of settings, with zero bytes between them. Its length picks the kind of vocabulary.
inline void fuzz_tokenizer_settings(std::string_view input) {
  static const TempFolder pieces, letters;
  const std::size_t choice = input.size() % 3;
  const TempFolder& folder = choice == 0 ? pieces : letters;
  for (const std::string_view name : detail::kTokenizerSettingsFiles) {
    const std::string_view part = input.substr(0, input.find('\0'));
    input.remove_prefix(std::min(part.size() + 1, input.size()));
    write_file(folder / name, part.empty() ? "{}" : part);
  }
  write_file(pieces / "tokenizer.model", "\n\x09\n\x05<unk>\x18\x02\n\x03\n\x01t\n\x04\n\x02tt\x12\x02\x18\x02");
  write_file(letters / "vocab.json", R"({"<pad>": 0, "|": 1, "Σ": 2, "t": 3})");
  write_file(letters / "merges.txt", "#version: 0.2\n");
  if (choice < 2) return exercise_tokenizer(folder);
  detail::CtcSpeller(CtcVocabulary::read(folder.path()), 0).push(std::vector<TokenId>{3, 2, 0, 1, 4, 5, 9}, true);
}

}  // namespace lamina::test
