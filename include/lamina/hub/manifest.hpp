#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/checkpoint/detail/shard_index.hpp>
#include <lamina/core/detail/json.hpp>
#include <lamina/core/error.hpp>
#include <lamina/hub/names.hpp>
#include <lamina/hub/options.hpp>

namespace lamina::hub::detail {

/// Files of which every repository of a kind has at least one.
inline std::vector<std::string> telltale_files(Files files) {
  if (files == Files::adapter) return {"adapter_config.json"};
  if (files == Files::model) return {"config.json", "maya3_config.json"};
  return {"config.json", "tokenizer.json", "tokenizer.model", "vocab.json", "maya3_config.json"};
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
    const std::string backbone = obtain_("maya3_config.json") ? backbone_folder() : "";
    if (files == Files::tokenizer) {
      if (gather_tokenizer(backbone)) return std::nullopt;
      return "a tokenizer (tokenizer.json, tokenizer.model or vocab.json)";
    }
    if (backbone.empty()) {
      if (!has_config) return "config.json";
      obtain_all("",
                 {"generation_config.json", "preprocessor_config.json", "quantize_config.json", "quant_config.json"});
    } else {
      gather_voices();
      if (!obtain_(backbone + "config.json")) return backbone + "config.json";
    }
    gather_tokenizer(backbone);  // Codecs and speech encoders have none.
    return gather_weights(weight_stems());
  }

 private:
  using Json = lamina::detail::Json;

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

  /// A cloned voice keeps its embedding and its clips' codes in .npy files, named relative to the list.
  void gather_voices() const {
    if (!obtain_("voices/voices.json")) return;
    for (const Json& value : field("voices/voices.json", "/voices").flatten()) {
      const std::string name = value.is_string() ? value.get<std::string>() : "";
      const std::string path = ("voices" / fs::path(name)).lexically_normal().string();
      if (name.ends_with(".npy") && is_inner_path(path)) obtain_(path);
    }
  }

  std::optional<std::string> gather_weights(const std::vector<std::string>& stems) const {
    for (const std::string& stem : stems) {
      if (obtain_(stem + ".safetensors")) return std::nullopt;
      const std::string index = stem + ".safetensors.index.json";
      if (!obtain_(index)) continue;
      for (const std::string& shard : lamina::detail::read_shard_index(folder_ / index).files) {
        if (!obtain_(shard)) return lamina::detail::concat(printable(shard), ", which ", index, " lists");
      }
      return std::nullopt;
    }
    return stems.front() + ".safetensors or its index (pickled weights such as .bin files are never fetched)";
  }

  /// Null if the file or the field is not there.
  Json field(const std::string& file, const std::string& pointer) const {
    if (!fs::is_regular_file(folder_ / file)) return nullptr;
    const Json json = lamina::detail::read_json(folder_ / file);
    const Json::json_pointer at(pointer);
    return json.contains(at) ? json.at(at) : Json();
  }

  /// A field that names a file or folder of the repository, or nothing if it is not set.
  std::string path_field(const std::string& file, const std::string& pointer) const {
    const Json value = field(file, pointer);
    if (!value.is_string()) return {};
    std::string path = value.get<std::string>();
    if (path.ends_with('/')) path.pop_back();
    if (path.empty() || is_inner_path(path)) return path;
    throw ConfigError(folder_ / file, ": refusing ", value.dump(), " at ", pointer,
                      "; expected a name inside the folder");
  }

  std::string backbone_folder() const {
    const std::string name = path_field("maya3_config.json", "/model/backbone");
    return (name.empty() ? "backbone" : name) + '/';
  }

  /// AutoGPTQ's own name for the weights may be stale, so the standard one comes first.
  std::vector<std::string> weight_stems() const {
    std::vector<std::string> stems{"model"};
    for (const std::string file : {"quantize_config.json", "quant_config.json", "config.json"}) {
      const std::string prefix = file == "config.json" ? "/quantization_config" : "";
      std::string stem = path_field(file, prefix + "/model_file_base_name");
      if (!stem.empty()) stems.push_back(std::move(stem));
      const Json bits = field(file, prefix + "/bits");
      const Json group = field(file, prefix + "/group_size");
      if (bits.is_number_integer() && group.is_number_integer()) {
        stems.push_back(lamina::detail::concat("gptq_model-", bits.dump(), "bit-", group.dump(), 'g'));
      }
    }
    return stems;
  }

  fs::path folder_;
  std::function<bool(const std::string&)> obtain_;
};

}  // namespace lamina::hub::detail
