#pragma once

#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/detail/paths.hpp>
#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/bpe.hpp>
#include <lamina/text/detail/merges_file.hpp>
#include <lamina/text/detail/piece_classes.hpp>
#include <lamina/text/detail/pipeline.hpp>
#include <lamina/text/detail/tiktoken.hpp>
#include <lamina/text/detail/tokenizer_config.hpp>
#include <lamina/text/detail/unigram.hpp>
#include <lamina/text/detail/vocab_file.hpp>
#include <lamina/text/detail/word_piece.hpp>

namespace lamina::text::detail {

/// Reads which ids go before and after a single text.
inline void read_post_processor(const JsonField& stage, Pipeline& pipeline) {
  for_each_step(stage, "processors", [&](const JsonField& step, const std::string& type) {
    if (type == "ByteLevel") return;  // It changes only offsets.
    const auto known = [&](const JsonField& id) {
      id.expect(pipeline.vocabulary.at(read_id(id)) != nullptr, "an id of the vocabulary");
      return read_id(id);
    };
    if (type == "RobertaProcessing" || type == "BertProcessing") {
      pipeline.prefix.insert(pipeline.prefix.begin(), known(step["cls"].item(1)));
      return pipeline.suffix.push_back(known(step["sep"].item(1)));
    }
    if (type != "TemplateProcessing") step["type"].refuse();
    std::vector<TokenId> before;
    int texts = 0;
    step["single"].for_each_item([&](const JsonField& part) {
      if (part["Sequence"]) {
        ++texts;
        return;
      }
      step["special_tokens"][part["SpecialToken"]["id"].string()]["ids"].for_each_item(
          [&](const JsonField& id) { (texts == 0 ? before : pipeline.suffix).push_back(known(id)); });
    });
    step["single"].expect(texts == 1, "exactly one Sequence");
    pipeline.prefix.insert(pipeline.prefix.begin(), before.begin(), before.end());
  });
}

template <class Model>
void read_model(const JsonFile& file, const TokenizerSettings& settings, Pipeline& pipeline) {
  Model::read_pieces(file["model"], pipeline.vocabulary);
  DeclaredTokens tokens(settings, {});
  if (const JsonField added = file["added_tokens"]) {
    added.for_each_item([&](const JsonField& entry) {
      const AddedToken& token = tokens.own.emplace_back(AddedToken::read(entry, read_id(entry["id"])));
      if (settings.is_older_layout()) tokens.numbered.erase(token.id);  // This file wins over added_tokens.json.
    });
  }
  tokens.add_to(pipeline);
  pipeline.model = Model(file["model"], pipeline.vocabulary);  // Last, since it must know the special tokens.
}

inline void read_tokenizer_json(const std::filesystem::path& path, const TokenizerSettings& settings,
                                Pipeline& pipeline) {
  const JsonFile file(path, JsonFile::Need::required);
  const JsonField model = file["model"];
  model.expect(static_cast<bool>(model), "an object");
  // Early files leave the type out.
  const std::string type = model["type"]     ? model["type"].string()
                           : model["merges"] ? "BPE"
                           : model["unk_id"] ? "Unigram"
                                             : "WordPiece";
  if (type != "BPE" && type != "Unigram" && type != "WordPiece")
    throw ConfigError(model["type"].where(), ": \"", type, "\" is not implemented");
  pipeline.normalizer.read(file["normalizer"]);
  pipeline.pre_tokenizer = PreTokenizer(file["pre_tokenizer"]);
  pipeline.detokenizer = Detokenizer(file["decoder"]);
  (type == "BPE"       ? read_model<Bpe>
   : type == "Unigram" ? read_model<Unigram>
                       : read_model<WordPiece>)(file, settings, pipeline);
  read_post_processor(file["post_processor"], pipeline);
  read_common_settings(settings, {}, type == "BPE", pipeline);
}

inline bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

inline std::filesystem::path find_tokenizer_file(const std::filesystem::path& folder) {
  if (const auto file = find_vocabulary_file(folder)) return *file;
  throw FileError(folder,
                  ": has neither tokenizer.json nor tokenizer.model, nor vocab.json with merges.txt, nor vocab.txt");
}

inline Pipeline load_pipeline(const std::filesystem::path& folder_or_file) {
  const std::filesystem::path file = is_folder(folder_or_file) ? find_tokenizer_file(folder_or_file) : folder_or_file;
  const TokenizerSettings settings(file.parent_path());
  Pipeline pipeline;
  pipeline.file = file.string();
  if (file.extension() == ".json") {
    (file.filename() == kVocabJson ? read_vocab_and_merges : read_tokenizer_json)(file, settings, pipeline);
  } else if (file.filename() == kVocabTxt) {
    read_vocab_txt(file, settings, pipeline);
  } else {
    const MappedFile model(file);
    (PieceFile::recognises(model.text()) ? read_pieces : read_tiktoken)(file, model.text(), settings, pipeline);
  }
  return pipeline;
}

}  // namespace lamina::text::detail
