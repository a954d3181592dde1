#pragma once

#include <limits>

#include <lamina/core/detail/json_field.hpp>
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
    const detail::JsonFile ids(path, detail::JsonFile::Need::required);
    if (!ids.root().is_object()) throw FileError(path, ": expected an object from characters to ids");
    ids.root().for_each_member([&](const std::string& piece, const detail::JsonField& id) {
      if (!id.is_integer() || id.number() < 0) throw FileError(path, ": the value of \"", piece, "\" is not an id");
      const Index at = id.integer(0, std::numeric_limits<TokenId>::max());
      pieces[at] = piece == delimiter ? " " : lower ? detail::lower_case(piece) : piece;
    });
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
