#pragma once

// A SentencePiece model file as transformers converts it, which depends on the tokenizer's class.

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/text/detail/sentencepiece.hpp>
#include <lamina/text/detail/tokenizer_class.hpp>

namespace lamina::text::detail {

inline constexpr std::array<std::string_view, 5> kPieceClasses{"LlamaTokenizer", "GemmaTokenizer", "T5Tokenizer",
                                                               "XLMRobertaTokenizer", kGenericClass};

/// Edits its copy of a file into the vocabulary that a class makes of it, and gives the pipeline that class's stages.
class PieceConverter {
 public:
  PieceConverter(PieceFile file, const TokenizerSettings& settings) : file_(std::move(file)), settings_(settings) {}

  void convert(std::string_view name, Pipeline& pipeline) {
    const bool generic = name == kGenericClass, needs_bpe = name == "LlamaTokenizer" || name == "GemmaTokenizer";
    if (!generic && needs_bpe != file_.is_bpe) {
      throw ConfigError(file_.name, ": model_type is ", needs_bpe ? "UNIGRAM" : "BPE", ", which does not suit ", name);
    }
    file_.for_each_piece([&](const Piece& piece, TokenId) {
      const bool control = piece.kind == Piece::Kind::control;
      if (control || (needs_bpe && piece.kind == Piece::Kind::user_defined))
        listed_.push_back({0, piece.text, control});
    });
    const ClassStages stages = name == "LlamaTokenizer"   ? llama()
                               : name == "GemmaTokenizer" ? gemma()
                               : name == "T5Tokenizer"    ? t5()
                               : generic                  ? from_file()
                                                          : xlm_roberta();
    if (!needs_bpe) pipeline.normalizer = Normalizer(Charsmap(file_.charsmap, file_.name));
    stages.add_to(pipeline);

    DeclaredTokens tokens(settings_, stages.defaults);
    tokens.listed = settings_.listed().value_or(listed_);
    if (generic && file_.is_bpe) rename_pieces(tokens.numbered);
    if (generic && file_.dummy_space) {
      for (auto& [id, token] : tokens.numbered) token.normalized = false;
    }
    file_.for_each_piece([&](const Piece& piece, TokenId id) { pipeline.vocabulary.add_piece(piece.text, id); });
    tokens.add_to(pipeline);

    pipeline.model = !file_.is_bpe ? unigram(generic, pipeline.vocabulary)
                     : generic     ? bpe_by_score()
                                   : bpe_by_id(name == "GemmaTokenizer" ? role("unk_token", stages) : "", pipeline);
    if (generic) pipeline.model = around_user_defined(file_, std::move(pipeline.model));
    stages.finish(settings_, file_.is_bpe, pipeline);
  }

 private:
  static constexpr std::string_view kMarkSpaces = R"({"type": "Replace", "pattern": {"String": " "}, "content": "▁"})";

  static std::string metaspace(std::string_view scheme, bool split) {
    return concat(R"({"type": "Metaspace", "replacement": "▁", "prepend_scheme": ")", scheme, R"(", "split": )",
                  split ? "true}" : "false}");
  }

  static std::string decoders(bool bytes, bool strip) {
    return concat(R"({"type": "Replace", "pattern": {"String": "▁"}, "content": " "},)",
                  bytes ? R"({"type": "ByteFallback"},)" : "", R"({"type": "Fuse"})",
                  strip ? R"(, {"type": "Strip", "content": " ", "start": 1, "stop": 0})" : "");
  }

  static ClassStages word_by_word(std::string_view scheme) {
    return {.pre_tokenizers = R"({"type": "WhitespaceSplit"},)" + metaspace(scheme, true),
            .decoders = metaspace(scheme, true),
            .closing = "eos_token"};
  }

  std::string role(std::string_view key, const ClassStages& stages) const {
    const auto token = settings_.named(key, stages.defaults);
    settings_[key].expect(token.has_value(), "a token");
    return token->content;
  }

  /// With `legacy`, the text after each added token gets a space in front as well.
  std::string_view prefix_scheme(bool by_default) const {
    return (settings_.has("legacy") ? settings_["legacy"].flag(false) : by_default) ? "always" : "first";
  }

  ClassStages llama() const {
    const bool prefix = settings_["add_prefix_space"].flag(true);
    return {.pre_tokenizers = metaspace(prefix ? prefix_scheme(false) : "never", false),
            .decoders = decoders(true, prefix),
            .defaults = {{"unk_token", "<unk>"}, {"bos_token", "<s>"}, {"eos_token", "</s>"}}};
  }

  static ClassStages gemma() {
    return {.normalizers = std::string(kMarkSpaces),
            .decoders = decoders(true, false),
            .defaults = {{"unk_token", "<unk>"},
                         {"bos_token", "<bos>"},
                         {"eos_token", "<eos>"},
                         {"pad_token", "<pad>"},
                         {"mask_token", "<mask>"}}};
  }

  /// The sentinels follow the pieces, counting down.
  ClassStages t5() {
    const JsonField count = settings_["extra_ids"];
    for (Index number = count ? count.integer(0, 1 << 16) : 100; number-- > 0;) {
      file_.pieces.push_back({concat("<extra_id_", number, '>')});
      listed_.push_back({0, file_.pieces.back().text});
    }
    file_.unknown = 2;
    ClassStages stages = word_by_word("always");
    stages.defaults = {{"eos_token", "</s>"}, {"unk_token", "<unk>"}, {"pad_token", "<pad>"}};
    return stages;
  }

  /// fairseq's four tokens take the place of the first three pieces, and the mask comes last.
  ClassStages xlm_roberta() {
    ClassStages stages = word_by_word(settings_["add_prefix_space"].flag(true) ? "always" : "never");
    stages.defaults = roberta_roles();
    stages.opening = "bos_token";
    std::vector<Piece> pieces;
    for (const char* key : {"bos_token", "pad_token", "eos_token", "unk_token"}) pieces.push_back({role(key, stages)});
    for (std::size_t id = 3; id < file_.pieces.size(); ++id) pieces.push_back(std::move(file_.pieces[id]));
    pieces.push_back({role("mask_token", stages)});
    file_.pieces = std::move(pieces);
    file_.unknown = 3;
    return stages;
  }

  ClassStages from_file() const {
    ClassStages stages{.decoders = decoders(file_.byte_fallback, file_.dummy_space)};
    const auto normalize = [&](std::string_view step) {
      stages.normalizers += concat(stages.normalizers.empty() ? "" : ",", step);
    };
    if (file_.remove_extra_spaces) {
      normalize(R"({"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "})");
      normalize(R"({"type": "Replace", "pattern": {"Regex": "\\A | \\z"}, "content": ""})");
    }
    if (file_.mark_spaces) normalize(kMarkSpaces);
    if (file_.dummy_space) {
      const std::string_view scheme = prefix_scheme(true);
      // Metaspace adds no mark to a text that starts with one, and SentencePiece does.
      if (scheme == "always") normalize(R"({"type": "Replace", "pattern": {"Regex": "\\A▁"}, "content": "▁▁"})");
      stages.pre_tokenizers = metaspace(scheme, false);
    }
    stages.defaults["unk_token"] = file_.pieces[static_cast<std::size_t>(file_.unknown)].text;
    if (file_.has_bos) stages.defaults["bos_token"] = file_.bos.empty() ? "<s>" : file_.bos;
    if (file_.has_eos) stages.defaults["eos_token"] = file_.eos.empty() ? "</s>" : file_.eos;
    return stages;
  }

  /// A token that is declared with the id of a piece takes its place, unless it is itself a piece that stays.
  void rename_pieces(const std::map<TokenId, AddedToken>& declared) {
    std::map<std::string, bool> stays;
    for (const auto& [id, token] : declared) stays[token.content] = false;
    file_.for_each_piece([&](const Piece& piece, TokenId id) {
      if (stays.contains(piece.text) && !declared.contains(id)) stays[piece.text] = true;
    });
    for (const auto& [id, token] : declared) {
      if (id >= std::ssize(file_.pieces) || stays[token.content]) continue;
      file_.pieces[static_cast<std::size_t>(id)].text = token.content;
    }
  }

  Pipeline::Model unigram(bool generic, const Vocabulary& vocabulary) const {
    if (file_.unknown >= std::ssize(file_.pieces)) throw FileError(file_.name, ": has too few pieces");
    Unigram model({.unknown = file_.unknown, .byte_fallback = generic && file_.byte_fallback});
    file_.for_each_piece([&](const Piece& piece, TokenId id) {
      model.add(vocabulary.is_special(id) ? std::string_view() : piece.text, id, piece.score);
    });
    return model;
  }

  Pipeline::Model bpe_by_score() const {
    const bool user_defined = std::ranges::count(file_.pieces, Piece::Kind::user_defined, &Piece::kind) != 0;
    return PieceBpe{rank_by_score(file_, true), true, file_.byte_fallback, user_defined, file_.unknown};
  }

  Pipeline::Model bpe_by_id(std::string_view unknown, const Pipeline& pipeline) const {
    std::vector<std::int32_t> ranks(file_.pieces.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    return PieceBpe{std::move(ranks), true, true, false, pipeline.vocabulary.find(unknown)};
  }

  PieceFile file_;
  const TokenizerSettings& settings_;
  std::vector<AddedToken> listed_;  // Added unless the settings have a list of their own.
};

/// A file with nothing of transformers' beside it is run as sentencepiece runs it.
inline void read_pieces(const std::filesystem::path& path, std::string_view bytes, const TokenizerSettings& settings,
                        Pipeline& pipeline) {
  PieceFile file(bytes, path.string());
  const auto is_beside = [&](std::string_view name) { return is_present(path.parent_path() / name); };
  const std::string name = path.filename().string();
  const bool model_decides = name != kOwnNamedPieces && std::ranges::count(kVocabularyFiles, name) != 0;
  if (std::ranges::none_of(kTokenizerSettingsFiles, is_beside) && !(model_decides && is_beside("config.json"))) {
    return read_bare_pieces(file, pipeline);
  }
  PieceConverter(std::move(file), settings).convert(choose_class(path, settings, kPieceClasses), pipeline);
}

}  // namespace lamina::text::detail
