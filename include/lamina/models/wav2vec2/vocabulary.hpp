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
  static CtcVocabulary read(const std::filesystem::path& folder) {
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
        std::string& text = pieces[id.get<Index>()] = piece == delimiter ? " " : piece;
        for (char& letter : text)
          letter = static_cast<char>(lower && letter >= 'A' && letter <= 'Z' ? letter | 32 : letter);
      }
    };
    add(folder / "vocab.json");
    if (pieces.empty()) throw FileError(folder / "vocab.json", ": the vocabulary is empty");
    if (!ConfigFile::read_optional(folder / "added_tokens.json").empty()) add(folder / "added_tokens.json");
    return CtcVocabulary(std::move(pieces));
  }

  std::string_view operator[](TokenId id) const {
    const auto found = pieces_.find(id);
    return found == pieces_.end() ? std::string_view("<unk>") : found->second;
  }

 private:
  std::map<Index, std::string> pieces_;
};

}  // namespace lamina
