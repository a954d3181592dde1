#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <lamina/layers/pooling.hpp>

namespace lamina::detail {

/// What sentence-transformers' files in a folder say of how an encoder's rows become one vector.
struct SentenceModules {
  Pooling pooling = Pooling::mean;
  bool normalize = false;
  bool lower_case = false;
  bool declared = false;  ///< Whether there is a `modules.json`.
  std::optional<Index> max_tokens;
  std::string prompt;  ///< Goes before every text.

  /// Refuses a module or a setting that lamina does not implement.
  static SentenceModules read(const std::filesystem::path& folder);

  /// Gives the draft of another folder the modules' own folders.
  static void copy_folders(const std::filesystem::path& folder, const std::filesystem::path& draft);
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/detail/sentence_modules.ipp>
#endif
