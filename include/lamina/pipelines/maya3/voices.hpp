#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/npy.hpp>
#include <lamina/models/maya3/config.hpp>

namespace lamina::maya3 {

/// A recording of the voice to imitate.
struct Clip {
  std::string text;            ///< Its exact transcript.
  std::string language;        ///< Empty to go by the transcript's script.
  std::vector<TokenId> codes;  ///< From Mimi's encoder, [frames, codebooks].
};

/// Who speaks. What is set decides the prompt's mode: nothing is `plain`, a name `named`, a speaker vector `spk`, a
/// clip `icl`, and a clip with a vector `icl_spk`. A name goes with neither.
struct Voice {
  std::string name;  ///< One that the model was trained on.
  std::vector<float> speaker;
  std::optional<Clip> clip;
};

/// One speaker vector from a .npy file, or from a safetensors file's only tensor or else its tensor `speaker`.
std::vector<float> read_speaker(const std::filesystem::path& path, const Maya3Config& config);

/// Saves a speaker vector as safetensors: F32 `speaker`, with the metadata `lamina_format` ("speaker") and
/// `lamina_format_version` (1).
void write_speaker(const std::filesystem::path& path, const std::vector<float>& speaker);

/// The voices that a release lists in `voices/voices.json`; none if it has no such file.
class Voices {
 public:
  struct Entry {
    std::string name;
    std::string mode;
    StringMap details;  ///< The descriptive fields; values that are not strings are JSON text.
  };

  explicit Voices(const std::filesystem::path& release);

  const std::vector<Entry>& entries() const { return entries_; }

  /// The voice with that name in any case, with the files that its mode needs. Of several clips it takes the first.
  Voice load(std::string_view name, const Maya3Config& config) const;

 private:
  std::optional<std::size_t> index_of(std::string_view name) const;

  std::filesystem::path file_in(const ConfigFile& fields, const char* field) const;

  std::filesystem::path path_;
  std::vector<ConfigFile> fields_;
  std::vector<Entry> entries_;
};

}  // namespace lamina::maya3

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/maya3/voices.ipp>
#endif
