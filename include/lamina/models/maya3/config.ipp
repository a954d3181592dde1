#pragma once

#include <algorithm>
#include <numeric>
#include <string_view>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/maya3/config.hpp>

namespace lamina {
namespace detail::tts {

inline constexpr std::string_view kFormat = "maya3-safetensors";
inline constexpr Index kFormatVersion = 1;

LAMINA_BODY bool stays_inside(const std::filesystem::path& path) {
  const std::filesystem::path normal = path.lexically_normal();
  return !normal.empty() && normal.is_relative() && *normal.begin() != ".." &&
         path.native().find('\0') == std::string::npos;
}

LAMINA_BODY void check_format(const WeightSource& source) {
  const auto expect = [&](const char* field, const std::string& implemented) {
    const auto found = source.metadata.find(field);
    if (found == source.metadata.end() || found->second == implemented) return;
    throw ConfigError(source.origin, ": ", field, " is ", found->second, "; lamina implements only ", implemented);
  };
  expect("maya3_format", std::string(kFormat));
  expect("maya3_format_version", concat(kFormatVersion));
}

inline Maya3Config::Depth read_depth(const ConfigFile& file, Index codebooks) {
  Maya3Config::Depth d;
  d.width = file.size("depth_dim", d.width);
  d.heads = file.size("depth_heads", d.heads);
  if (d.width % d.heads != 0) file.refuse("depth_heads", concat("expected a divisor of ", d.width));
  d.inner = file.size("depth_ffn", d.inner);
  d.rank = file.size("depth_rank", d.rank);
  d.campp_width = file.size("campp_dim", d.campp_width);
  if (file.has("depth_group_sizes")) d.group_sizes = file.list<Index>("depth_group_sizes");
  const auto fits = [&](Index size) { return size > 0 && size < codebooks; };
  if (d.group_sizes.empty() || !std::ranges::all_of(d.group_sizes, fits) ||
      std::accumulate(d.group_sizes.begin(), d.group_sizes.end(), Index{1}) != codebooks) {
    file.refuse("depth_group_sizes",
                concat("expected sizes that sum to ", codebooks - 1, ", one less than audio.n_codebooks"));
  }
  d.layers = file.size("depth_layers", d.layers, ConfigFile::kMaxLayers / std::ssize(d.group_sizes));
  return d;
}

inline Maya3Config read_release(const ConfigFile& file) {
  file.choice("format", {kFormat});
  file.expect("format_version", kFormatVersion);
  file.choice("model_type", {"maya3"});
  const ConfigFile model = file.child("model");
  const ConfigFile anchor = model.child("speaker_anchor");
  const ConfigFile audio = file.child("audio");
  const ConfigFile overrides = file.child("overrides");
  Maya3Config c;
  c.backbone_folder = model.get<std::string>("backbone", c.backbone_folder);
  if (!stays_inside(c.backbone_folder)) model.refuse("backbone", "expected a folder inside the release");
  c.codebooks = audio.size("n_codebooks", c.codebooks, 1024);
  c.codebook_size = audio.size("codebook_size", c.codebook_size, Index{1} << 20);
  c.sample_rate = audio.size("sample_rate", c.sample_rate);
  audio.expect("frame_rate_hz", 12.5);  // The length limits count frames of 80 ms.
  c.codec = audio.get<std::string>("codec", c.codec);
  c.speaker_encoder = file.child("speaker_encoder").get<std::string>("repo", c.speaker_encoder);
  c.speaker_width = anchor.size("input_dim", file.child("speaker_encoder").size("dim", c.speaker_width));
  c.anchor_width = anchor.get<bool>("enabled", true) ? anchor.size("hidden", c.anchor_width) : 0;
  const auto audio_token = overrides.get<Index>("audio_token_id", c.audio_token);
  if (audio_token < 0 || audio_token > ConfigFile::kMaxSize) overrides.refuse("audio_token_id", "expected an id");
  c.audio_token = static_cast<TokenId>(audio_token);
  c.depth = read_depth(overrides, c.codebooks);
  if (file.has("languages")) c.languages = file.list<std::string>("languages");
  const ConfigFile aliases = file.child("aliases");
  for (const std::string& alias : file.names_in("aliases")) c.aliases.emplace(alias, aliases.get<std::string>(alias));
  return c;
}

}  // namespace detail::tts

LAMINA_BODY Maya3Config Maya3Config::from(const ConfigFile& release, const ConfigFile& backbone_file) {
  Maya3Config config = detail::tts::read_release(release);
  config.backbone = Qwen3Config::from(backbone_file);
  return config;
}

LAMINA_BODY Maya3Config Maya3Config::read(const std::filesystem::path& folder) {
  Maya3Config config = detail::tts::read_release(ConfigFile::read(folder / "maya3_config.json"));
  config.backbone = Qwen3Config::from(ConfigFile::read(folder / config.backbone_folder / "config.json"));
  return config;
}

}  // namespace lamina
