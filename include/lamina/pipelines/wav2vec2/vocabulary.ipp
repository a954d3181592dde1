#pragma once

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/pipelines/wav2vec2/vocabulary.hpp>

namespace lamina {

LAMINA_BODY CtcVocabulary CtcVocabulary::read(const std::filesystem::path& folder) {
  const ConfigFile config = ConfigFile::read_optional(folder / "tokenizer_config.json");
  const std::string delimiter = config.is_object("word_delimiter_token")
                                    ? config.child("word_delimiter_token").get<std::string>("content")
                                    : config.get<std::string>("word_delimiter_token", "|");
  const bool lower = config.get<bool>("do_lower_case", false);
  std::map<Index, std::string> pieces;
  const auto add = [&](const std::filesystem::path& path) {
    const detail::Json ids = detail::read_json(path);
    if (!ids.is_object()) throw FileError(path, ": expected an object from characters to ids");
    for (const auto& [piece, id] : ids.items()) {
      if (!id.is_number_unsigned()) throw FileError(path, ": the value of \"", piece, "\" is not an id");
      pieces[id.get<Index>()] = piece == delimiter ? " " : lower ? detail::lower_case(piece) : piece;
    }
  };
  add(folder / "vocab.json");
  if (pieces.empty()) throw FileError(folder / "vocab.json", ": the vocabulary is empty");
  if (!ConfigFile::read_optional(folder / "added_tokens.json").empty()) add(folder / "added_tokens.json");
  return CtcVocabulary(std::move(pieces));
}

LAMINA_BODY std::string_view CtcVocabulary::operator[](TokenId id) const {
  const auto found = pieces_.find(id);
  return found == pieces_.end() ? std::string_view("<unk>") : found->second;
}

}  // namespace lamina
