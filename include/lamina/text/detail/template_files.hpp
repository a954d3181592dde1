#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/detail/paths.hpp>
#include <lamina/text/detail/strings.hpp>

// Where a folder keeps its chat templates, and the special tokens that they use.
namespace lamina::text::detail {

struct TemplateSource {
  std::string text, origin;
};

/// By name. A folder's only template is called "default".
using TemplateSources = std::map<std::string, TemplateSource>;

/// The spelling of each token, by a name such as "bos_token".
using SpecialTokens = std::map<std::string, std::string>;

inline TemplateSource read_template_file(const std::filesystem::path& path) {
  const std::string text = decode_text(MappedFile(path).text());
  return {text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0), path.string()};
}

/// A `chat_template` field is a template, a list of names with templates, or an object of them.
inline TemplateSources read_template_field(const std::filesystem::path& path) {
  const JsonFile file(path, JsonFile::Need::optional);
  const JsonField field = file["chat_template"];
  TemplateSources sources;
  const auto add = [&](const std::string& name, const JsonField& text) {
    sources[name] = {text.string(), text.where()};
  };
  if (field.is_list()) {
    field.for_each_item([&](const JsonField& named) { add(named["name"].string(), named["template"]); });
  } else if (field.is_object()) {
    field.for_each_member(add);
  } else if (field) {
    add("default", field);
  }
  return sources;
}

/// As in transformers, .jinja files win over the config. chat_template.json is a processor's, and comes last.
inline TemplateSources read_template_sources(const std::filesystem::path& folder) {
  TemplateSources sources;
  if (const auto path = folder / "chat_template.jinja"; is_present(path)) sources["default"] = read_template_file(path);
  for (const char* name : {"default", "tool_use"}) {  // No other name is ever chosen.
    const auto path = folder / "additional_chat_templates" / concat(name, ".jinja");
    if (is_present(path)) sources[name] = read_template_file(path);
  }
  if (sources.empty()) sources = read_template_field(folder / "tokenizer_config.json");
  if (sources.empty()) sources = read_template_field(folder / "chat_template.json");
  return sources;
}

/// As in transformers, special_tokens_map.json wins over a config from before `added_tokens_decoder`. Beside a newer
/// one it only fills gaps.
inline SpecialTokens read_special_tokens(const std::filesystem::path& folder) {
  const JsonFile config(folder / "tokenizer_config.json", JsonFile::Need::optional);
  const JsonFile map(folder / "special_tokens_map.json", JsonFile::Need::optional);
  SpecialTokens tokens;
  const auto add = [&](const std::string& name, const JsonField& entry) {
    const JsonField spelling = entry.is_object() ? entry["content"] : entry;
    if (spelling.is_string()) tokens[name] = spelling.string();
    if (!entry) tokens.erase(name);
  };
  const bool config_wins = config.root().has("added_tokens_decoder");
  for (const JsonFile* file : {config_wins ? &map : &config, config_wins ? &config : &map}) {
    if (!file->root()) continue;
    file->root().for_each_member([&](const std::string& name, const JsonField& entry) {
      if (name.ends_with("_token")) add(name, entry);
      if (name.ends_with("_special_tokens") && entry.is_object()) entry.for_each_member(add);
    });
  }
  return tokens;
}

}  // namespace lamina::text::detail
