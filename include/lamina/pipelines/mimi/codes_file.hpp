#pragma once

#include <filesystem>
#include <memory>
#include <string>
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

  /// The same clip in only its first `count` codebooks.
  MimiCodes leading(Index count) const;

  /// The file to store, whose metadata says which codec the codes are for.
  TensorFile file(const MimiConfig& config) const;

  /// Checks that the codes suit `config`. A file with no metadata is taken as whole frames; `origin` stands for it in
  /// errors.
  static MimiCodes from(const TensorFile& file, const MimiConfig& config, const std::filesystem::path& origin);
};

/// The place for a file of codes. It is opened at once, so that a bad one fails before the clip is encoded.
class MimiCodesWriter {
 public:
  /// The file appears at write(); without that, an older file stays as it was.
  explicit MimiCodesWriter(const std::filesystem::path& path);

  /// An open descriptor, which stays the caller's. `name` stands for it in errors.
  MimiCodesWriter(int descriptor, const std::string& name);

  MimiCodesWriter(MimiCodesWriter&&) noexcept;
  MimiCodesWriter& operator=(MimiCodesWriter&&) noexcept;
  ~MimiCodesWriter();

  /// Writes the whole file, once.
  void write(const MimiCodes& clip, const MimiConfig& config);

 private:
  std::unique_ptr<detail::OutputFile> file_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/mimi/codes_file.ipp>
#endif
