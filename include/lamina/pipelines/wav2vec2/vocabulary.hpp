#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/checkpoint/config_file.hpp>

namespace lamina {
namespace detail {

/// How a CTC tokenizer's `decode` turns ids into text.
struct CtcSpelling {
  std::map<Index, std::string> tokens;
  std::string unknown = "<unk>";
  std::optional<std::string> blank{};  ///< With none, the model's config gives the blank.
  std::optional<std::string> delimiter{};
  std::string delimiter_text = " ";
  bool phonemes = false;  ///< A space goes between tokens, and the delimiter is left out.
  bool lower = false, clean_up = false;
};

class CtcSpeller;

}  // namespace detail

/// The text of each id of a CTC model.
class CtcVocabulary {
 public:
  /// The blank is then that of the model's config.
  explicit CtcVocabulary(std::map<Index, std::string> pieces) : spelling_{pieces}, pieces_(std::move(pieces)) {}

  /// From `vocab.json` and the tokenizer's settings, which give the blank, the word delimiter, the spacing and the
  /// case.
  static CtcVocabulary read(const std::filesystem::path& folder);

  /// A space for the word delimiter, and the unknown token ("<unk>" by default) for an id that has no text.
  std::string_view operator[](TokenId id) const;

 private:
  friend class detail::CtcSpeller;

  detail::CtcSpelling spelling_;
  std::map<Index, std::string> pieces_;
};

namespace detail {

/// Spells the ids of frames as they come. The pieces joined are what the tokenizer's `decode` gives for all the ids.
class CtcSpeller {
 public:
  CtcSpeller(CtcVocabulary vocabulary, TokenId models_blank)
      : spelling_(std::move(vocabulary.spelling_)), models_blank_(models_blank) {}

  /// The text that no later id can change. After the ids that are `last` comes another text.
  std::string push(std::span<const TokenId> ids, bool last);
  void reset() { stream_ = {}; }

 private:
  struct Stream {
    std::optional<std::string> previous;  // The last frame's token.
    std::string held;
    bool spoken = false, after_cased = false;
  };

  void append(TokenId id);
  bool may_change(char32_t code) const;

  CtcSpelling spelling_;
  TokenId models_blank_;
  Stream stream_;
};

}  // namespace detail
}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/wav2vec2/vocabulary.ipp>
#endif
