#pragma once

// The name of every file that a tokenizer or a CTC vocabulary is read from, beside config.json.

#include <array>
#include <filesystem>
#include <optional>
#include <string_view>

#include <lamina/core/detail/paths.hpp>

namespace lamina::detail {

inline constexpr std::string_view kTokenizerJson = "tokenizer.json";
inline constexpr std::string_view kVocabJson = "vocab.json";
inline constexpr std::string_view kVocabTxt = "vocab.txt";
inline constexpr std::string_view kMergesTxt = "merges.txt";
/// transformers does not look for this name, so the file is SentencePiece's alone.
inline constexpr std::string_view kOwnNamedPieces = "tokenizer_spm_32k_3.model";

/// The files that can hold a vocabulary. The first that a folder has is read.
inline constexpr std::array<std::string_view, 7> kVocabularyFiles{
    kTokenizerJson,  "tokenizer.model", "spiece.model", "sentencepiece.bpe.model",
    kOwnNamedPieces, kVocabJson,        kVocabTxt};

inline constexpr std::string_view kTokenizerConfigJson = "tokenizer_config.json";
inline constexpr std::string_view kSpecialTokensMapJson = "special_tokens_map.json";
inline constexpr std::string_view kAddedTokensJson = "added_tokens.json";

/// What transformers saves beside a vocabulary. Any may be absent.
inline constexpr std::array kTokenizerSettingsFiles{kTokenizerConfigJson, kSpecialTokensMapJson, kAddedTokensJson};

inline std::optional<std::filesystem::path> find_vocabulary_file(const std::filesystem::path& folder) {
  for (const std::string_view name : kVocabularyFiles) {
    if (is_present(folder / name)) return folder / name;
  }
  return std::nullopt;
}

/// Whether a folder holds a vocabulary, and not just settings.
inline bool has_tokenizer(const std::filesystem::path& folder) { return find_vocabulary_file(folder).has_value(); }

}  // namespace lamina::detail
