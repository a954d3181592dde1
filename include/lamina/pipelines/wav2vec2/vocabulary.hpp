#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/checkpoint/config_file.hpp>

namespace lamina {

/// The text of each id of a CTC model.
class CtcVocabulary {
 public:
  explicit CtcVocabulary(std::map<Index, std::string> pieces) : pieces_(std::move(pieces)) {}

  /// From `vocab.json`, with any `added_tokens.json` and `tokenizer_config.json`. The word delimiter becomes a space.
  static CtcVocabulary read(const std::filesystem::path& folder);

  /// "<unk>" for an id that has no text.
  std::string_view operator[](TokenId id) const;

 private:
  std::map<Index, std::string> pieces_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/wav2vec2/vocabulary.ipp>
#endif
