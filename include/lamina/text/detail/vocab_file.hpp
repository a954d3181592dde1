#pragma once

// vocab.txt: a WordPiece token on each line, as BERT was published.

#include <array>
#include <filesystem>
#include <string>
#include <string_view>

#include <lamina/text/detail/merges_file.hpp>
#include <lamina/text/detail/tokenizer_class.hpp>
#include <lamina/text/detail/word_piece.hpp>

namespace lamina::text::detail {

/// BertTokenizer's normalizer, as a tokenizer.json would spell it.
inline std::string bert_normalizer(const TokenizerSettings& settings) {
  const auto flag = [&](std::string_view field, bool fallback) {
    return settings[field].flag(fallback) ? "true" : "false";
  };
  return concat(R"({"type": "BertNormalizer", "lowercase": )", flag("do_lower_case", true), R"(, "strip_accents": )",
                flag("strip_accents", settings["do_lower_case"].flag(true)), R"(, "handle_chinese_chars": )",
                flag("tokenize_chinese_chars", true), '}');
}

inline void read_vocab_txt(const std::filesystem::path& path, const TokenizerSettings& settings, Pipeline& pipeline) {
  choose_class(path, settings, std::array<std::string_view, 1>{"BertTokenizer"});
  const ClassStages stages{.normalizers = bert_normalizer(settings),
                           .pre_tokenizers = R"({"type": "BertPreTokenizer"})",
                           .decoders = R"({"type": "WordPiece"})",
                           .defaults = {{"unk_token", "[UNK]"},
                                        {"sep_token", "[SEP]"},
                                        {"pad_token", "[PAD]"},
                                        {"cls_token", "[CLS]"},
                                        {"mask_token", "[MASK]"}},
                           .opening = "cls_token",
                           .closing = "sep_token"};
  stages.add_to(pipeline);
  for_each_line(read_lines(path), [&](std::string_view token, Index number) {
    if (number > kMaxTokenId) throw FileError(path, ": has more than ", kMaxTokenId, " lines");
    if (!is_utf8(token)) throw FileError(path, ": line ", number, " is not UTF-8");
    // No word has a space, so one at the end of a line is an editor's.
    pipeline.vocabulary.add_piece(token.substr(0, token.find_last_not_of(" \t") + 1), static_cast<TokenId>(number - 1));
  });
  DeclaredTokens(settings, stages.defaults).add_to(pipeline);
  const auto unknown = find_role(settings, "unk_token", stages.defaults, {}, pipeline.vocabulary);
  if (!unknown) throw ConfigError(path, ": WordPiece needs an unk_token");
  pipeline.model = WordPiece(*unknown);
  stages.finish(settings, false, pipeline);
}

}  // namespace lamina::text::detail
