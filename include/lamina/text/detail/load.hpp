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
#include <lamina/text/detail/pipeline.hpp>
#include <lamina/text/detail/tiktoken.hpp>
#include <lamina/text/detail/tokenizer_config.hpp>
#include <lamina/text/detail/unigram.hpp>

namespace lamina::text::detail {

/// Reads which ids go before and after a single text.
inline void read_post_processor(const JsonField& stage, Pipeline& pipeline) {
  for_each_step(stage, "processors", [&](const JsonField& step, const std::string& type) {
    if (type == "ByteLevel") return;  // It changes only offsets.
    if (type != "TemplateProcessing") step["type"].refuse();
    std::vector<TokenId> before;
    int texts = 0;
    step["single"].for_each_item([&](const JsonField& part) {
      if (part["Sequence"]) {
        ++texts;
        return;
      }
      step["special_tokens"][part["SpecialToken"]["id"].string()]["ids"].for_each_item([&](const JsonField& id) {
        id.expect(pipeline.vocabulary.at(read_id(id)) != nullptr, "an id of the vocabulary");
        (texts == 0 ? before : pipeline.suffix).push_back(read_id(id));
      });
    });
    step["single"].expect(texts == 1, "exactly one Sequence");
    pipeline.prefix.insert(pipeline.prefix.begin(), before.begin(), before.end());
  });
}

template <class Model>
void read_model(const JsonFile& file, const TokenizerConfig& config, Pipeline& pipeline) {
  Model::read_pieces(file["model"], pipeline.vocabulary);
  if (const JsonField added = file["added_tokens"]) {
    added.for_each_item([&](const JsonField& entry) { pipeline.add({entry, read_id(entry["id"])}); });
  }
  for (const AddedToken& token : config.added_tokens()) {
    // Some fine-tunes list a new token only in the config.
    const bool fits =
        pipeline.vocabulary.at(token.id) == nullptr || pipeline.vocabulary.find(token.content) == token.id;
    if (fits && !pipeline.vocabulary.find_added(token.content)) pipeline.add(token);
  }
  pipeline.model = Model(file["model"], pipeline.vocabulary);  // Last, since it must know the special tokens.
}

inline void read_tokenizer_json(const std::filesystem::path& path, const TokenizerConfig& config, Pipeline& pipeline) {
  const JsonFile file(path, JsonFile::Need::required);
  const JsonField model = file["model"];
  model.expect(static_cast<bool>(model), "an object");
  // Early files leave the type out.
  const std::string type = model["type"]     ? model["type"].string()
                           : model["merges"] ? "BPE"
                           : model["unk_id"] ? "Unigram"
                                             : "WordPiece";
  if (type != "BPE" && type != "Unigram")
    throw ConfigError(model["type"].where(), ": \"", type, "\" is not implemented");
  pipeline.normalizer = Normalizer(file["normalizer"]);
  pipeline.pre_tokenizer = PreTokenizer(file["pre_tokenizer"]);
  pipeline.detokenizer = Detokenizer(file["decoder"]);
  (type == "BPE" ? read_model<Bpe> : read_model<Unigram>)(file, config, pipeline);
  read_post_processor(file["post_processor"], pipeline);
}

inline bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

inline std::filesystem::path find_tokenizer_file(const std::filesystem::path& folder) {
  for (const char* name : {"tokenizer.json", "tokenizer.model"}) {
    if (is_present(folder / name)) return folder / name;
  }
  throw FileError(folder, ": has neither tokenizer.json nor tokenizer.model");
}

inline Pipeline load_pipeline(const std::filesystem::path& folder_or_file) {
  const std::filesystem::path file = is_folder(folder_or_file) ? find_tokenizer_file(folder_or_file) : folder_or_file;
  const TokenizerConfig config(file.parent_path());
  Pipeline pipeline;
  pipeline.file = file.string();
  (file.extension() == ".json" ? read_tokenizer_json : read_tiktoken)(file, config, pipeline);
  pipeline.bos = config.named_token("bos_token", {"<s>", "<|begin_of_text|>"}, pipeline.vocabulary);
  pipeline.eos = config.named_token("eos_token", {"</s>", "<|end_of_text|>", "<|endoftext|>"}, pipeline.vocabulary);
  return pipeline;
}

}  // namespace lamina::text::detail
