#pragma once

// vocab.json with merges.txt: byte-level BPE, as GPT-2 was published.

#include <array>
#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/text/detail/bpe.hpp>
#include <lamina/text/detail/tokenizer_class.hpp>

namespace lamina::text::detail {

inline constexpr std::size_t kMaxMergesBytes = std::size_t{64} << 20;
inline constexpr std::array<std::string_view, 4> kMergesClasses{"GPT2Tokenizer", "GPTNeoXTokenizer", "Qwen2Tokenizer",
                                                                "RobertaTokenizer"};

inline ClassStages byte_level_stages(std::string_view name, const TokenizerSettings& settings) {
  const std::string end = "<|endoftext|>", composed = R"({"type": "NFC"})";
  const bool own_split = name == "Qwen2Tokenizer";
  ClassStages stages{.decoders = R"({"type": "ByteLevel"})", .defaults = {{"unk_token", end}, {"eos_token", end}}};
  if (own_split) {
    stages.normalizers = composed;
    stages.pre_tokenizers = R"({"type": "Split", "behavior": "Isolated", "pattern": {"Regex": )"
                            R"("(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N})"
                            R"(| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"}},)";
    stages.defaults["pad_token"] = end;
    stages.resets_flags = true;
  } else if (name == "RobertaTokenizer") {
    stages.defaults = roberta_roles();
    stages.opening = "cls_token";
    stages.closing = "sep_token";
  } else {
    stages.defaults["bos_token"] = end;
  }
  if (name == "GPTNeoXTokenizer") {
    stages.normalizers = composed;
    stages.defaults["pad_token"] = "<|padding|>";
  }
  stages.pre_tokenizers +=
      concat(R"({"type": "ByteLevel", "use_regex": )", own_split ? "false" : "true", R"(, "add_prefix_space": )",
             settings["add_prefix_space"].flag(false) ? "true}" : "false}");
  return stages;
}

/// The text of a file of lines, in UTF-8 with bare "\n" line ends.
inline std::string read_lines(const std::filesystem::path& path) {
  const MappedFile file(path);
  if (file.text().size() > kMaxMergesBytes) {
    throw FileError(path, ": is larger than the limit of ", kMaxMergesBytes >> 20, " MiB");
  }
  if (file.text().empty()) throw FileError(path, ": the file is empty");
  const std::string content = replace_all(replace_all(decode_text(file.text()), "\r\n", "\n"), "\r", "\n");
  return content.substr(content.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

/// Each line is two tokens with a space between them, and an earlier line merges first.
inline Bpe read_merges(const std::filesystem::path& path, const Vocabulary& vocabulary) {
  Bpe model(vocabulary);
  for_each_line(read_lines(path), [&](std::string_view line, Index number) {
    line = trim(line);  // The byte alphabet has no white space.
    if (line.empty() || line.starts_with("#version")) return;
    const std::size_t space = line.find(' ');
    if (space != line.npos && model.add_merge(line.substr(0, space), line.substr(space + 1), number, vocabulary))
      return;
    throw FileError(path, ": line ", number, " is not two tokens of the vocabulary that join into a third; ",
                    describe_content(line));
  });
  return model;
}

inline void read_vocab_and_merges(const std::filesystem::path& path, const TokenizerSettings& settings,
                                  Pipeline& pipeline) {
  const ClassStages stages = byte_level_stages(choose_class(path, settings, kMergesClasses), settings);
  stages.add_to(pipeline);
  Bpe::read_vocab(JsonFile(path, JsonFile::Need::required).root(), pipeline.vocabulary);
  DeclaredTokens tokens(settings, stages.defaults);
  if (stages.resets_flags) tokens.reset_flags();
  tokens.add_to(pipeline);
  pipeline.model = read_merges(path.parent_path() / kMergesTxt, pipeline.vocabulary);
  stages.finish(settings, true, pipeline);
}

}  // namespace lamina::text::detail
