#pragma once

#include <array>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/checkpoint/detail/sentence_files.hpp>
#include <lamina/checkpoint/detail/tokenizer_files.hpp>
#include <lamina/checkpoint/save.hpp>
#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/pipelines/detail/sentence_modules.hpp>

namespace lamina::detail {

/// The mode is named, or in the older spelling is the one flag that is set.
inline Pooling read_pooling(const ConfigFile& file) {
  struct Mode {
    std::string_view name, flag;
    std::optional<Pooling> pooling;
  };
  constexpr std::array modes{Mode{"cls", "pooling_mode_cls_token", Pooling::first},
                             Mode{"lasttoken", "pooling_mode_lasttoken", Pooling::last},
                             Mode{"mean", "pooling_mode_mean_tokens", Pooling::mean},
                             Mode{"max", "pooling_mode_max_tokens", Pooling::max},
                             Mode{"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", std::nullopt},
                             Mode{"weightedmean", "pooling_mode_weightedmean_tokens", std::nullopt}};
  const char* implemented = "lamina implements one mode at a time, of cls, lasttoken, mean and max";
  const auto named = file.list<std::string>("pooling_mode");
  std::optional<Pooling> found;
  for (const Mode& mode : modes) {
    if (named.empty() ? !file.get<bool>(mode.flag, false) : named[0] != mode.name) continue;
    if (found || !mode.pooling) file.refuse(named.empty() ? mode.flag : "pooling_mode", implemented);
    found = mode.pooling;
  }
  if (named.size() > 1 || (!named.empty() && !found)) file.refuse("pooling_mode", implemented);
  return found.value_or(Pooling::mean);
}

/// The folder of a module's own files, which has one name.
inline std::string module_folder(const JsonField& module) {
  const std::string& name = module["path"].string();
  module["path"].expect(name != ".." && !contains(name, "/"), "the name of a folder beside it");
  return name == "." ? "" : name;
}

inline void read_encoder_settings(const std::filesystem::path& folder, SentenceModules& modules) {
  const ConfigFile encoder = ConfigFile::read_optional(folder / kSentenceEncoderJson);
  modules.lower_case = encoder.get<bool>("do_lower_case", false);
  encoder.choice("transformer_task", {"feature-extraction"});
  if (encoder.has("max_seq_length")) modules.max_tokens = encoder.size("max_seq_length");
  const ConfigFile whole = ConfigFile::read_optional(folder / kSentenceModelJson);
  whole.expect_unset("truncate_dim");
  if (whole.has("default_prompt_name"))
    modules.prompt = whole.child("prompts").get<std::string>(whole.get<std::string>("default_prompt_name"));
}

LAMINA_BODY SentenceModules SentenceModules::read(const std::filesystem::path& folder) {
  SentenceModules modules{.declared = is_present(folder / kModulesJson)};
  const ConfigFile tokenizer = ConfigFile::read_optional(folder / kTokenizerConfigJson);
  tokenizer.choice("truncation_side", {"right"});
  if (const auto most = tokenizer.get<double>("model_max_length", 0.0); most >= 1 && most < 1e9)
    modules.max_tokens = static_cast<Index>(most);
  if (!modules.declared) return modules;
  read_encoder_settings(folder, modules);

  const JsonFile file(folder / kModulesJson, JsonFile::Need::required);
  constexpr std::array<std::string_view, 3> order{".Transformer", ".Pooling", ".Normalize"};
  std::size_t count = 0;
  file.root().for_each_item([&](const JsonField& module) {
    if (count == order.size() || !module["type"].string().ends_with(order[count++]))
      module["type"].refuse("lamina implements a Transformer, then Pooling, and then perhaps Normalize");
  });
  file.root().expect(count >= 2, "a Transformer and Pooling");
  file.root().item(0)["path"].expect(module_folder(file.root().item(0)).empty(), "the model's own folder");
  const ConfigFile pooling = ConfigFile::read(folder / module_folder(file.root().item(1)) / "config.json");
  if (!modules.prompt.empty()) pooling.expect("include_prompt", true);
  modules.pooling = read_pooling(pooling);
  modules.normalize = count == 3;
  return modules;
}

LAMINA_BODY void SentenceModules::copy_folders(const std::filesystem::path& folder,
                                               const std::filesystem::path& draft) {
  if (!is_present(folder / kModulesJson)) return;
  const JsonFile file(folder / kModulesJson, JsonFile::Need::required);
  file.root().for_each_item([&](const JsonField& module) {
    const std::string name = module_folder(module);
    if (!name.empty() && is_present(folder / name)) copy_side_files(folder / name, draft / name);
  });
}

}  // namespace lamina::detail
