#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/checkpoint/detail/sentence_files.hpp>
#include <lamina/checkpoint/detail/shard_index.hpp>
#include <lamina/checkpoint/detail/tokenizer_files.hpp>
#include <lamina/checkpoint/detail/weight_file_names.hpp>
#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/error.hpp>
#include <lamina/hub/detail/file_names.hpp>
#include <lamina/hub/detail/layouts.hpp>
#include <lamina/hub/detail/names.hpp>
#include <lamina/hub/options.hpp>

namespace lamina::hub::detail {

/// Files of which every repository of a kind has at least one.
inline std::vector<std::string> telltale_files(Files files) {
  if (files == Files::adapter) return {kAdapterConfig};
  std::vector<std::string> names{kConfig, kAdapterConfig};
  for (const NestedLayout& layout : kNestedLayouts) names.emplace_back(layout.config);
  if (files == Files::tokenizer) {
    names.insert(names.end(), kVocabularyFiles.begin(), kVocabularyFiles.end());
    names.insert(names.end(), kTemplateHolders.begin(), kTemplateHolders.end());
  }
  return names;
}

/// Where a Manifest gets a commit's files: from the cache alone, or from the hub too.
struct FileSource {
  std::function<bool(const std::string& name)> obtain;    ///< Puts a file into the snapshot if it can, and says so.
  std::function<bool(const std::string& name)> may_have;  ///< False if it is known to be absent. Downloads nothing.
  std::function<std::vector<std::string>()> list;         ///< The names of the files, as far as they can be listed.
  std::function<void()> check;                            ///< May refuse a model by its configs; may be empty.
};

/// Decides which files a snapshot needs, from what the earlier ones say. Optional files are asked for first and
/// essential ones last, so that a snapshot that is cut off always lacks something essential.
class Manifest {
 public:
  /// A description of the first essential file that is lacking, if any is.
  using Lack = std::optional<std::string>;

  Manifest(fs::path folder, FileSource source) : folder_(std::move(folder)), source_(std::move(source)) {}

  Lack gather(Files files) const {
    if (files == Files::tokenizer) return gather_text_files();
    const bool adapted = obtain(kAdapterConfig);
    if (files == Files::adapter && !adapted) return kAdapterConfig;
    const bool has_config = obtain(kConfig);
    obtain_all(kQuantisationConfigs);
    obtain_all(kOtherConfigs);
    if (files == Files::adapter) return gather_adapter();
    const NestedLayout* nested = find_layout();
    if (nested == nullptr && adapted && !(has_config && may_have_weights())) return gather_adapter();
    const std::string prefix = nested != nullptr ? subfolder(*nested) : "";
    if (!obtain(prefix + kConfig)) return prefix + kConfig;
    gather_modules();
    if (source_.check) source_.check();
    gather_tokenizers(nested);  // Codecs and speech encoders have none.
    if (nested != nullptr) gather_listed(*nested);
    if (adapted) obtain_first(kAdapterWeightFiles);  // Optional, as the pairs may be among the model's own weights.
    return gather_weights();
  }

 private:
  bool obtain(std::string_view name) const { return source_.obtain(std::string(name)); }

  /// Whether any of the files is there.
  bool obtain_all(const auto& names, const std::string& prefix = "") const {
    bool any = false;
    for (const std::string_view name : names) any = obtain(concat(prefix, name)) || any;
    return any;
  }

  bool obtain_first(const auto& names) const {
    return std::ranges::any_of(names, [&](std::string_view name) { return obtain(name); });
  }

  /// The listed files of one folder, which is "" or ends in a slash, that have an extension and are not hidden.
  std::vector<std::string> listed(const std::string& folder, std::string_view extension) const {
    std::vector<std::string> names = source_.list();
    std::erase_if(names, [&](const std::string& name) {
      return !name.starts_with(folder) || !name.ends_with(extension) || name[folder.size()] == '.' ||
             name.find('/', folder.size()) != std::string::npos;
    });
    return names;
  }

  /// A template alone will do, and so will an adapter, which leads to its base. But while a vocabulary may exist, their
  /// snapshot may be one that was cut off.
  Lack gather_text_files() const {
    obtain(kConfig);
    const bool adapted = obtain(kAdapterConfig);
    if (gather_tokenizers(find_layout())) return std::nullopt;
    const auto may_have = [&](std::string_view name) { return source_.may_have(std::string(name)); };
    if ((adapted || obtain_first(kTemplateHolders)) && std::ranges::none_of(kVocabularyFiles, may_have)) {
      return std::nullopt;
    }
    return "a tokenizer (tokenizer.json, tokenizer.model or vocab.json)";
  }

  /// Whether there is a vocabulary, at the top or in the layout's subfolder.
  bool gather_tokenizers(const NestedLayout* nested) const {
    const bool at_top = gather_tokenizer("");
    return (nested != nullptr && gather_tokenizer(subfolder(*nested))) || at_top;
  }

  bool gather_tokenizer(const std::string& prefix) const {
    obtain_all(kTokenizerSettingsFiles, prefix);
    obtain(concat(prefix, kMergesTxt));
    obtain_all(kTemplateHolders, prefix);
    const std::string templates = concat(prefix, kTemplateFolder);
    // transformers writes that folder only beside chat_template.jinja, so most repositories need no listing.
    if (obtain_all(kUsualTemplates, templates) || obtain(prefix + kTemplateHolders.back())) {
      for (const std::string& name : listed(templates, ".jinja")) obtain(name);
    }
    return obtain_all(kVocabularyFiles, prefix);
  }

  void gather_modules() const {
    if (!obtain(kModulesJson)) return;
    obtain_all(std::array{kSentenceEncoderJson, kSentenceModelJson});
    const JsonFile modules(folder_ / kModulesJson, JsonFile::Need::required);
    if (!modules.root().is_list()) return;
    modules.root().for_each_item([&](const JsonField& module) {
      if (const std::string name = inner_name(module.probe("path")); !name.empty()) obtain(concat(name, '/', kConfig));
    });
  }

  Lack gather_adapter() const {
    gather_tokenizer("");
    if (obtain_first(kAdapterWeightFiles)) return std::nullopt;
    return concat(kAdapterWeightFiles[0], " or ", kAdapterWeightFiles[1]);
  }

  /// Null for a repository that has the usual layout.
  const NestedLayout* find_layout() const {
    for (const NestedLayout& layout : kNestedLayouts) {
      if (obtain(layout.config)) return &layout;
    }
    return nullptr;
  }

  /// With its slash.
  std::string subfolder(const NestedLayout& layout) const {
    const JsonFile config(folder_ / layout.config, JsonFile::Need::required);
    const std::string name = inner_name(config.root().probe(layout.folder_field));
    return (name.empty() ? layout.default_folder : name) + '/';
  }

  void gather_listed(const NestedLayout& layout) const {
    if (!obtain(layout.list)) return;
    const JsonFile list(folder_ / layout.list, JsonFile::Need::required);
    gather_named(list.root(), layout);
  }

  void gather_named(const JsonField& value, const NestedLayout& layout) const {
    if (value.is_list()) value.for_each_item([&](const JsonField& item) { gather_named(item, layout); });
    if (!value.is_object()) return;
    value.for_each_member([&](const std::string& field, const JsonField& member) {
      if (!member.is_string() || std::ranges::count(layout.file_fields, field) == 0) {
        return gather_named(member, layout);
      }
      const std::string path = (fs::path(layout.list).parent_path() / member.string()).lexically_normal().string();
      if (is_inner_path(path)) obtain(path);
    });
  }

  /// Offers `take` each file that may hold or index the weights, in the loader's order, until it accepts one.
  std::optional<std::string> find_weights(const std::function<bool(const std::string&)>& take) const {
    if (std::string named = weights_named_by_config(); !named.empty()) {
      return take(named) ? std::optional(std::move(named)) : std::nullopt;
    }
    const Packing packing = read_packing();
    const std::vector<std::string> usual = weight_file_names(packing.stems);
    const auto pickled = std::ranges::find(usual, kWeightFiles[2]);
    if (const auto found = std::find_if(usual.begin(), pickled, take); found != pickled) return *found;
    if (packing.quantised) {
      std::vector<std::string> names = listed("", ".safetensors");
      std::erase_if(names,
                    [](const auto& name) { return name.starts_with("model-0") || name == kAdapterWeightFiles[0]; });
      if (names.size() == 1 && take(names[0])) return names[0];
    }
    if (const auto found = std::find_if(pickled, usual.end(), take); found != usual.end()) return *found;
    for (const char* name : kUsualCkptFiles) {
      if (take(name)) return name;
    }
    const std::vector<std::string> names = listed("", ".ckpt");
    return names.size() == 1 && take(names[0]) ? std::optional(names[0]) : std::nullopt;
  }

  /// Empty unless the config names its weights, which are then the only choice.
  std::string weights_named_by_config() const {
    if (!obtain(kConfig)) return "";
    const JsonFile config(folder_ / kConfig, JsonFile::Need::required);
    return inner_name(config.root().probe(kWeightsField));
  }

  bool may_have_weights() const { return find_weights(source_.may_have).has_value(); }

  Lack gather_weights() const {
    const std::optional<std::string> file = find_weights(source_.obtain);
    if (const std::string named = weights_named_by_config(); !file && !named.empty()) {
      return concat(printable(named), ", which ", kConfig, " names");
    }
    if (!file) return "model.safetensors, pytorch_model.bin, an index of either, or a single .ckpt file";
    if (!file->ends_with(kIndexSuffix)) return std::nullopt;
    for (const std::string& shard : read_shard_index(folder_ / *file).files) {
      if (!obtain(shard)) return concat(printable(shard), ", which ", *file, " lists");
    }
    return std::nullopt;
  }

  /// The file or folder of the repository that a field names, or nothing if it holds no name.
  static std::string inner_name(const JsonField& field) {
    std::string path = field.is_string() ? field.string() : "";
    if (path.ends_with('/')) path.pop_back();
    field.expect(path.empty() || is_inner_path(path), "a name inside the folder");
    return path;
  }

  /// What the quantisation configs say about the name of the weights.
  struct Packing {
    std::vector<std::string> stems;  ///< AutoGPTQ's own names.
    bool quantised = false;          ///< Such tools name their file freely, so a lone one is taken.
  };

  Packing read_packing() const {
    Packing packing;
    const auto read = [&](const char* name, std::string_view field) {
      if (!obtain(name)) return;
      const JsonFile file(folder_ / name, JsonFile::Need::required);
      const JsonField format = field.empty() ? file.root() : file.root().probe(field);
      packing.quantised = packing.quantised || format.is_object();
      std::string stem = inner_name(format.probe("model_file_base_name"));
      if (!stem.empty()) packing.stems.push_back(std::move(stem));
      const JsonField bits = format.probe("bits"), group = format.probe("group_size");
      if (bits.is_integer() && group.is_integer()) {
        packing.stems.push_back(concat("gptq_model-", bits.dump(), "bit-", group.dump(), 'g'));
      }
    };
    for (const char* name : kQuantisationConfigs) read(name, "");
    read(kConfig, "quantization_config");
    return packing;
  }

  fs::path folder_;
  FileSource source_;
};

}  // namespace lamina::hub::detail
