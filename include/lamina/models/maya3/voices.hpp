#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/npy.hpp>
#include <lamina/models/maya3/characters.hpp>
#include <lamina/models/maya3/config.hpp>

namespace lamina::maya3 {

/// A recording of the voice to imitate.
struct Clip {
  std::string text;            ///< Its exact transcript.
  std::string language;        ///< Empty to go by the transcript's script.
  std::vector<TokenId> codes;  ///< From Mimi's encoder, [frames, codebooks].
};

/// What is set decides the prompt's mode: nothing is `plain`, a name `named`, a speaker vector `spk`, a clip `icl`,
/// and a clip with a vector `icl_spk`. A name goes with neither.
struct Voice {
  std::string name;  ///< One that the model was trained on.
  std::vector<float> speaker;
  std::optional<Clip> clip;
};

/// One speaker vector from a .npy file, or from a safetensors file's only tensor or else its tensor `speaker`.
inline std::vector<float> read_speaker(const std::filesystem::path& path, const Maya3Config& config) {
  const StoredTensor tensor = [&] {
    const bool npy = path.extension() == ".npy" || detail::MappedFile(path).text().starts_with(detail::kNpyMagic);
    if (npy) return read_npy(path);
    const TensorMap tensors = read_safetensors(path).tensors;
    if (tensors.size() == 1) return tensors.begin()->second;
    if (!tensors.contains("speaker")) throw InputError(path, ": expected one tensor, or one called \"speaker\"");
    return tensors.at("speaker");
  }();
  if (tensor.size() != config.speaker_width || std::ranges::count(tensor.shape(), tensor.size()) == 0) {
    throw InputError(path, ": the speaker vector is ", describe(tensor.shape()), "; expected one vector of ",
                     config.speaker_width, " values");
  }
  std::vector<float> speaker;
  for (const double value : to_doubles(tensor)) {
    if (!(std::abs(value) <= std::numeric_limits<float>::max()))
      throw InputError(path, ": the speaker vector holds a NaN or an infinity");
    speaker.push_back(static_cast<float>(value));
  }
  return speaker;
}

/// The voices that a release lists in `voices/voices.json`; none if it has no such file.
class Voices {
 public:
  struct Entry {
    std::string name;
    std::string mode;
    StringMap details;  ///< The descriptive fields; values that are not strings are JSON text.
  };

  explicit Voices(const std::filesystem::path& release) : path_(release / "voices" / "voices.json") {
    if (!detail::is_present(path_)) return;
    const ConfigFile file = ConfigFile::read(path_);
    if (!file.has("voices")) file.refuse("voices", "expected a list of voices");
    fields_ = file.children("voices");
    const detail::Json json = detail::read_json(path_);
    for (const ConfigFile& voice : fields_) {
      Entry entry{voice.get<std::string>("name"), voice.choice("mode", {"named", "plain", "spk", "icl", "icl_spk"})};
      if (entry.name.empty() || index_of(entry.name)) voice.refuse("name", "expected a name that no other voice has");
      for (const auto& [field, value] : json["voices"][entries_.size()].items()) {
        if (field == "name" || field == "mode" || field == "ecapa" || field == "ref_clips" || value.is_null()) continue;
        entry.details.emplace(field, value.is_string() ? value.get<std::string>() : value.dump());
      }
      entries_.push_back(std::move(entry));
    }
  }

  const std::vector<Entry>& entries() const { return entries_; }

  /// The voice with that name in any case, with the files that its mode needs. Of several clips it takes the first.
  Voice load(std::string_view name, const Maya3Config& config) const {
    const std::optional<std::size_t> index = index_of(name);
    if (!index) {
      std::string known;
      for (const Entry& entry : entries_) known += (known.empty() ? "the voices are " : ", ") + entry.name;
      throw InputError("unknown voice \"", name, "\"; ", known.empty() ? "there are none in " + path_.string() : known);
    }
    const std::string& mode = entries_[*index].mode;
    const ConfigFile& fields = fields_[*index];
    if (!fields.has("mode") && (fields.has("ecapa") || !fields.children("ref_clips").empty())) {
      fields.refuse("mode", "a voice with ecapa or ref_clips needs one: spk, icl or icl_spk");
    }
    Voice voice;
    if (mode == "named") voice.name = entries_[*index].name;
    if (mode.ends_with("spk")) voice.speaker = read_speaker(file_in(fields, "ecapa"), config);
    if (!mode.starts_with("icl")) return voice;
    const std::vector<ConfigFile> clips = fields.children("ref_clips");
    if (clips.empty()) fields.refuse("ref_clips", "the mode " + mode + " needs a clip");
    voice.clip = Clip{clips[0].get<std::string>("text"), clips[0].get<std::string>("lang", ""),
                      read_codes(file_in(clips[0], "codes"), config)};
    return voice;
  }

 private:
  std::optional<std::size_t> index_of(std::string_view name) const {
    for (std::size_t at = 0; at < entries_.size(); ++at) {
      if (detail::tts::same_word(entries_[at].name, name)) return at;
    }
    return std::nullopt;
  }

  std::filesystem::path file_in(const ConfigFile& fields, const char* field) const {
    const std::filesystem::path name = fields.get<std::string>(field);
    if (!detail::tts::stays_inside("voices" / name)) fields.refuse(field, "expected a file inside the release");
    return path_.parent_path() / name;
  }

  /// The file is [codebooks, frames], and the result [frames, codebooks].
  static std::vector<TokenId> read_codes(const std::filesystem::path& path, const Maya3Config& config) {
    const StoredTensor tensor = read_npy(path);
    if (tensor.shape().size() != 2 || tensor.shape()[0] != config.codebooks || tensor.size() == 0) {
      throw InputError(path, ": the codes are ", describe(tensor.shape()), "; expected [", config.codebooks,
                       ", frames]");
    }
    const Index frames = tensor.shape()[1];
    std::vector<TokenId> codes(tensor.size());
    for (Index at = 0; const double code : to_doubles(tensor)) {
      if (code < 0 || code >= static_cast<double>(config.codebook_size) || code != std::floor(code))
        throw InputError(path, ": code ", code, " is out of range; expected 0 to ", config.codebook_size - 1);
      codes[at % frames * config.codebooks + at / frames] = static_cast<TokenId>(code);
      ++at;
    }
    return codes;
  }

  std::filesystem::path path_;
  std::vector<ConfigFile> fields_;
  std::vector<Entry> entries_;
};

}  // namespace lamina::maya3
