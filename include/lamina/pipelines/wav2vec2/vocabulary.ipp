#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include <lamina/checkpoint/detail/tokenizer_settings.hpp>
#include <lamina/core/detail/clean_up.hpp>
#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/pipelines/wav2vec2/detail/lower_case.hpp>
#include <lamina/pipelines/wav2vec2/vocabulary.hpp>

namespace lamina {
namespace detail {

inline bool spells_phonemes(const std::filesystem::path& folder, const TokenizerSettings& settings) {
  const JsonFile model(folder / "config.json", JsonFile::Need::optional);
  const JsonField name = settings.class_field(model);
  if (!name || name.string() == "Wav2Vec2CTCTokenizer" || name.string() == "Wav2Vec2Tokenizer") return false;
  name.expect(name.string() == "Wav2Vec2PhonemeCTCTokenizer", "Wav2Vec2CTCTokenizer or Wav2Vec2PhonemeCTCTokenizer");
  return true;
}

/// The file holds one vocabulary, or one for each language, of which the settings name one.
inline std::map<Index, std::string> read_ctc_tokens(const std::filesystem::path& path, const JsonField& language) {
  const JsonFile file(path, JsonFile::Need::required);
  if (!file.root().is_object()) throw FileError(path, ": expected an object from characters to ids");
  const JsonField ids = language ? file[language.string()] : file.root();
  language.expect(ids.is_object(), concat("a language of ", kVocabJson));
  std::map<Index, std::string> tokens;
  ids.for_each_member([&](const std::string& token, const JsonField& id) {
    if (!id.is_integer() || id.number() < 0) throw FileError(path, ": the value of \"", token, "\" is not an id");
    tokens[id.integer(0, std::numeric_limits<TokenId>::max())] = token;
  });
  if (tokens.empty()) throw FileError(path, ": the vocabulary is empty");
  return tokens;
}

inline CtcSpelling read_ctc_spelling(const std::filesystem::path& folder) {
  const TokenizerSettings settings(folder);
  CtcSpelling spelling{read_ctc_tokens(folder / kVocabJson, settings["target_lang"])};
  spelling.phonemes = spells_phonemes(folder, settings);
  for (const auto& [id, token] : settings.numbered()) {
    if (spelling.phonemes || !spelling.tokens.contains(id)) spelling.tokens[id] = token.content;
  }
  std::map<std::string, bool> known;
  for (const auto& [id, token] : spelling.tokens) known[token] = true;

  TokenizerSettings::Defaults usual{
      {"bos_token", "<s>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}, {"pad_token", "<pad>"}};
  if (!spelling.phonemes) usual["word_delimiter_token"] = "|";
  const auto named = [&](std::string_view role) {
    const auto token = settings.named(role, usual);
    return token ? std::optional(token->content) : std::nullopt;
  };
  if (settings.has("pad_token") || known["<pad>"]) spelling.blank = named("pad_token");
  spelling.unknown = named("unk_token").value_or(spelling.unknown);
  spelling.delimiter = named("word_delimiter_token");
  if (const auto token = named("phone_delimiter_token")) known[*token] = true;  // Despite its name, it gets no id.
  // A special token that no file numbers takes the next id, for which a model's head may have a row.
  for (const std::vector<AddedToken>& specials : {settings.all_named(usual), settings.listed_anywhere()}) {
    for (const AddedToken& token : specials) {
      if (!std::exchange(known[token.content], true)) spelling.tokens.emplace(spelling.tokens.size(), token.content);
    }
  }

  spelling.clean_up = settings["clean_up_tokenization_spaces"].flag(false);
  if (spelling.phonemes) return spelling;
  if (const JsonField text = settings["replace_word_delimiter_char"]) spelling.delimiter_text = text.string();
  spelling.lower = settings["do_lower_case"].flag(false);
  return spelling;
}

LAMINA_BODY void CtcSpeller::append(TokenId id) {
  const auto found = spelling_.tokens.find(id);
  const std::string& token = found == spelling_.tokens.end() ? spelling_.unknown : found->second;
  if (!spelling_.blank && id == models_blank_) return stream_.previous.reset();
  if (std::exchange(stream_.previous, token) == token || token == spelling_.blank) return;
  if (!spelling_.phonemes) {
    stream_.held += token == spelling_.delimiter ? spelling_.delimiter_text : token;
  } else if (token != spelling_.delimiter) {
    stream_.held.append(" ").append(token);
  }
}

LAMINA_BODY bool CtcSpeller::may_change(char32_t code) const {
  const bool capital = spelling_.lower && code >= 'A' && code <= 'Z';
  return is_python_space(code) || (spelling_.lower && (code == kCapitalSigma || is_case_ignorable(code))) ||
         (spelling_.clean_up && awaits_clean_up(capital ? code - 'A' + 'a' : code));
}

LAMINA_BODY std::string CtcSpeller::push(std::span<const TokenId> ids, bool last) {
  for (const TokenId id : ids) append(id);
  std::string_view held = stream_.held;
  if (!stream_.spoken) held = trim_start(held, is_python_space);
  const std::string_view settled =
      trim_end(held, [&](char32_t code) { return last ? is_python_space(code) : may_change(code); });
  std::string text = spelling_.lower ? unicode_lower_case(settled, stream_.after_cased) : std::string(settled);
  if (!settled.empty()) {
    stream_.spoken = true;
    stream_.after_cased = spelling_.lower && is_cased(last_char(settled).code);
  }
  stream_.held = std::string(held.substr(settled.size()));
  if (last) reset();
  return spelling_.clean_up ? clean_up_spaces(text) : text;
}

}  // namespace detail

LAMINA_BODY CtcVocabulary CtcVocabulary::read(const std::filesystem::path& folder) {
  CtcVocabulary vocabulary{std::map<Index, std::string>()};
  const detail::CtcSpelling& spelling = vocabulary.spelling_ = detail::read_ctc_spelling(folder);
  for (const auto& [id, token] : spelling.tokens) {
    const std::string& text = token == spelling.delimiter ? spelling.delimiter_text : token;
    vocabulary.pieces_[id] = spelling.lower ? detail::unicode_lower_case(text) : text;
  }
  return vocabulary;
}

LAMINA_BODY std::string_view CtcVocabulary::operator[](TokenId id) const {
  const auto found = pieces_.find(id);
  return found == pieces_.end() ? spelling_.unknown : found->second;
}

}  // namespace lamina
