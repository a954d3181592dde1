#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/pipelines/maya3/voices.hpp>

namespace lamina::detail::tts {

/// The file is [codebooks, frames], and the result [frames, codebooks].
inline std::vector<TokenId> read_clip_codes(const std::filesystem::path& path, const Maya3Config& config) {
  const StoredTensor tensor = read_npy(path);
  if (tensor.shape().size() != 2 || tensor.shape()[0] != config.codebooks || tensor.size() == 0) {
    throw InputError(path, ": the codes are ", describe(tensor.shape()), "; expected [", config.codebooks, ", frames]");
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

}  // namespace lamina::detail::tts

namespace lamina::maya3 {

LAMINA_BODY std::vector<float> read_speaker(const std::filesystem::path& path, const Maya3Config& config) {
  const StoredTensor tensor = [&] {
    const bool npy = path.extension() == ".npy" || detail::MappedFile(path).text().starts_with(detail::kNpyMagic);
    if (npy) return read_npy(path);
    auto [tensors, metadata] = read_safetensors(path);
    if (metadata["lamina_format"] == "speaker" && metadata["lamina_format_version"] != "1")
      throw FileError(path, ": a speaker file of version ", metadata["lamina_format_version"], " needs a newer lamina");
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

LAMINA_BODY void write_speaker(const std::filesystem::path& path, const std::vector<float>& speaker) {
  write_safetensors(path, {{{"speaker", StoredTensor({std::ssize(speaker)}, speaker)}},
                           {{"lamina_format", "speaker"}, {"lamina_format_version", "1"}}});
}

LAMINA_BODY Voices::Voices(const std::filesystem::path& release) : path_(release / "voices" / "voices.json") {
  if (!detail::is_present(path_)) return;
  const ConfigFile file = ConfigFile::read(path_);
  if (!file.has("voices")) file.refuse("voices", "expected a list of voices");
  fields_ = file.children("voices");
  const detail::JsonFile json(path_, detail::JsonFile::Need::required);
  for (const ConfigFile& voice : fields_) {
    Entry entry{voice.get<std::string>("name"), voice.choice("mode", {"named", "plain", "spk", "icl", "icl_spk"})};
    if (entry.name.empty() || index_of(entry.name)) voice.refuse("name", "expected a name that no other voice has");
    json["voices"].item(entries_.size()).for_each_member([&](const std::string& field, const detail::JsonField& value) {
      if (field == "name" || field == "mode" || field == "ecapa" || field == "ref_clips" || !value) return;
      entry.details.emplace(field, value.is_string() ? value.string() : value.dump());
    });
    entries_.push_back(std::move(entry));
  }
}

LAMINA_BODY Voice Voices::load(std::string_view name, const Maya3Config& config) const {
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
                    detail::tts::read_clip_codes(file_in(clips[0], "codes"), config)};
  return voice;
}

LAMINA_BODY std::optional<std::size_t> Voices::index_of(std::string_view name) const {
  for (std::size_t at = 0; at < entries_.size(); ++at) {
    if (detail::lower_case(entries_[at].name) == detail::lower_case(name)) return at;
  }
  return std::nullopt;
}

LAMINA_BODY std::filesystem::path Voices::file_in(const ConfigFile& fields, const char* field) const {
  const std::filesystem::path name = fields.get<std::string>(field);
  if (!detail::tts::stays_inside("voices" / name)) fields.refuse(field, "expected a file inside the release");
  return path_.parent_path() / name;
}

}  // namespace lamina::maya3
