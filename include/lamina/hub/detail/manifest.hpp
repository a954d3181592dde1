#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/checkpoint/detail/shard_index.hpp>
#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/error.hpp>
#include <lamina/hub/detail/layouts.hpp>
#include <lamina/hub/detail/names.hpp>
#include <lamina/hub/options.hpp>

namespace lamina::hub::detail {

/// Files of which every repository of a kind has at least one.
inline std::vector<std::string> telltale_files(Files files) {
  if (files == Files::adapter) return {"adapter_config.json"};
  std::vector<std::string> names{"config.json"};
  if (files == Files::tokenizer) names.insert(names.end(), {"tokenizer.json", "tokenizer.model", "vocab.json"});
  for (const NestedLayout& layout : kNestedLayouts) names.emplace_back(layout.config);
  return names;
}

/// Decides which files a snapshot needs, from what the earlier ones say. Optional files are asked for first and
/// essential ones last, so that a snapshot that is cut off always lacks something essential.
class Manifest {
 public:
  /// `obtain(name)` puts a file into `folder` if it can, and says whether it is there.
  Manifest(fs::path folder, std::function<bool(const std::string&)> obtain)
      : folder_(std::move(folder)), obtain_(std::move(obtain)) {}

  /// Obtains every file, and returns a description of the first essential one that is lacking.
  std::optional<std::string> gather(Files files) const {
    if (files == Files::adapter) {
      if (!obtain_("adapter_config.json")) return "adapter_config.json";
      return gather_weights({"adapter_model"});
    }
    const bool has_config = obtain_("config.json");
    const NestedLayout* nested = find_layout();
    const std::string prefix = nested != nullptr ? subfolder(*nested) + '/' : "";
    if (files == Files::tokenizer) {
      if (gather_tokenizer(prefix)) return std::nullopt;
      return "a tokenizer (tokenizer.json, tokenizer.model or vocab.json)";
    }
    if (nested == nullptr) {
      if (!has_config) return "config.json";
      obtain_all("",
                 {"generation_config.json", "preprocessor_config.json", "quantize_config.json", "quant_config.json"});
    } else {
      gather_listed(*nested);
      if (!obtain_(prefix + "config.json")) return prefix + "config.json";
    }
    gather_tokenizer(prefix);  // Codecs and speech encoders have none.
    return gather_weights(weight_stems());
  }

 private:
  /// Whether any of the files is there.
  bool obtain_all(const std::string& prefix, std::initializer_list<const char*> names) const {
    bool any = false;
    for (const char* name : names) any = obtain_(prefix + name) || any;
    return any;
  }

  bool gather_tokenizer(const std::string& prefix) const {
    obtain_all(prefix, {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja",
                        "merges.txt"});
    return obtain_all(prefix, {"tokenizer.json", "tokenizer.model", "vocab.json"});
  }

  /// Null for a repository that has the usual layout.
  const NestedLayout* find_layout() const {
    for (const NestedLayout& layout : kNestedLayouts) {
      if (obtain_(layout.config)) return &layout;
    }
    return nullptr;
  }

  std::string subfolder(const NestedLayout& layout) const {
    const JsonFile config(folder_ / layout.config, JsonFile::Need::required);
    const std::string name = inner_name(config.root().probe(layout.folder_field));
    return name.empty() ? layout.default_folder : name;
  }

  void gather_listed(const NestedLayout& layout) const {
    if (!obtain_(layout.list)) return;
    const JsonFile list(folder_ / layout.list, JsonFile::Need::required);
    gather_named(list.root().probe(layout.list_field), layout);
  }

  void gather_named(const JsonField& value, const NestedLayout& layout) const {
    if (value.is_list()) value.for_each_item([&](const JsonField& item) { gather_named(item, layout); });
    if (value.is_object()) {
      value.for_each_member([&](const std::string&, const JsonField& member) { gather_named(member, layout); });
    }
    if (!value.is_string() || !value.string().ends_with(layout.list_extension)) return;
    const std::string path = (fs::path(layout.list).parent_path() / value.string()).lexically_normal().string();
    if (is_inner_path(path)) obtain_(path);
  }

  std::optional<std::string> gather_weights(const std::vector<std::string>& stems) const {
    for (const std::string& stem : stems) {
      if (obtain_(stem + ".safetensors")) return std::nullopt;
      const std::string index = stem + ".safetensors.index.json";
      if (!obtain_(index)) continue;
      for (const std::string& shard : read_shard_index(folder_ / index).files) {
        if (!obtain_(shard)) return concat(printable(shard), ", which ", index, " lists");
      }
      return std::nullopt;
    }
    return stems.front() + ".safetensors or its index (pickled weights such as .bin files are never fetched)";
  }

  /// The file or folder of the repository that a field names, or nothing if it holds no name.
  static std::string inner_name(const JsonField& field) {
    std::string path = field.is_string() ? field.string() : "";
    if (path.ends_with('/')) path.pop_back();
    field.expect(path.empty() || is_inner_path(path), "a name inside the folder");
    return path;
  }

  /// AutoGPTQ's own name for the weights may be stale, so the standard one comes first.
  std::vector<std::string> weight_stems() const {
    std::vector<std::string> stems{"model"};
    for (const std::string name : {"quantize_config.json", "quant_config.json", "config.json"}) {
      if (!fs::is_regular_file(folder_ / name)) continue;
      const JsonFile file(folder_ / name, JsonFile::Need::required);
      const JsonField format = name == "config.json" ? file.root().probe("quantization_config") : file.root();
      std::string stem = inner_name(format.probe("model_file_base_name"));
      if (!stem.empty()) stems.push_back(std::move(stem));
      const JsonField bits = format.probe("bits"), group = format.probe("group_size");
      if (bits.is_integer() && group.is_integer()) {
        stems.push_back(concat("gptq_model-", bits.dump(), "bit-", group.dump(), 'g'));
      }
    }
    return stems;
  }

  fs::path folder_;
  std::function<bool(const std::string&)> obtain_;
};

}  // namespace lamina::hub::detail
