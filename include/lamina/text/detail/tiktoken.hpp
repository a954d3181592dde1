#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/bpe.hpp>
#include <lamina/text/detail/pipeline.hpp>
#include <lamina/text/detail/tokenizer_config.hpp>

namespace lamina::text::detail {

/// Each line is a token in base64, a space, and its rank, which is also its id.
inline void read_ranks(const std::filesystem::path& path, std::string_view text, Vocabulary& vocabulary) {
  for_each_line(text, [&](std::string_view line, Index number) {
    if (line.empty()) return;
    const std::size_t space = line.find(' ');
    const auto token = decode_base64(line.substr(0, space));
    const auto id = space == std::string_view::npos ? std::nullopt : parse_id(line.substr(space + 1));
    if (!token || token->empty() || !id) {
      throw FileError(path, ": line ", number, " is not a base64 token and its rank; ", describe_content(line));
    }
    vocabulary.add_piece(*token, *id);
  });
  for (int byte = 0; byte < 256; ++byte) {
    if (!vocabulary.find_piece(std::string(1, static_cast<char>(byte)))) {
      throw FileError(path, ": has no token for the byte ", byte, "; is the file cut short?");
    }
  }
}

/// tiktoken has no list of merges: any pair whose joined bytes are a token merges, at that token's rank.
inline void encode_by_rank(const Vocabulary& vocabulary, std::string_view word, std::vector<TokenId>& ids) {
  if (const auto whole = vocabulary.find_plain(word)) return ids.push_back(*whole);
  const std::size_t first = ids.size();
  for (const char& byte : word) ids.push_back(*vocabulary.find_piece({&byte, 1}));
  merge_symbols(ids, first, [&](TokenId, TokenId, std::size_t begin, std::size_t end) {
    const auto id = vocabulary.find_plain(Range{begin, end}.of(word));
    return id ? std::optional(Merge{*id, *id}) : std::nullopt;
  });
}

/// Reads GLM-4's tokenizer.model. The pattern and the prefix are in no data file, only in the model's Python code.
inline void read_tiktoken(const std::filesystem::path& path, std::string_view text, const TokenizerSettings& config,
                          Pipeline& pipeline) {
  read_ranks(path, text, pipeline.vocabulary);
  const JsonField family = config["tokenizer_class"];
  family.expect(family.is_string() && family.string() == "ChatGLM4Tokenizer",
                "\"ChatGLM4Tokenizer\", the only tiktoken class that is implemented");
  for (const auto& [id, token] : config.numbered()) pipeline.add(token);
  for (const char* token : {"[gMASK]", "<sop>"}) {
    const auto id = pipeline.vocabulary.find_added(token);
    config["added_tokens_decoder"].expect(id.has_value(), concat("an entry for ", token));
    pipeline.prefix.push_back(*id);
  }
  pipeline.pre_tokenizer = PreTokenizer(Regex(R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
                                              R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
                                              path.string()));
  pipeline.model = encode_by_rank;
  read_common_settings(config, {}, true, pipeline);
}

}  // namespace lamina::text::detail
