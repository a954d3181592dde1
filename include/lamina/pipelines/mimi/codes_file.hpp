#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/safetensors.hpp>
#include <lamina/models/mimi/config.hpp>

namespace lamina {

/// A clip's codes, and their form as a safetensors file: the tensor `codes`, [codebooks, frames] as in transformers.
struct MimiCodes {
  static constexpr std::string_view kFormat = "codes";
  static constexpr std::string_view kFormatVersion = "1";

  Index codebooks = 0;
  Index samples = 0;           ///< Of the clip, before its last frame was filled up.
  std::vector<TokenId> codes;  ///< Frame by frame.

  Index frames() const { return codebooks > 0 ? std::ssize(codes) / codebooks : 0; }

  /// The file to store, whose metadata says which codec the codes are for.
  TensorFile file(const MimiConfig& config) const;

  /// Checks that the codes suit `config`. A file with no metadata is taken as whole frames; `origin` stands for it in
  /// errors.
  static MimiCodes from(const TensorFile& file, const MimiConfig& config, const std::filesystem::path& origin);
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/mimi/codes_file.ipp>
#endif
