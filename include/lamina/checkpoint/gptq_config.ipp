#pragma once

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <initializer_list>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/gptq_config.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

/// The quantisation fields of all the places that hold them.
class GptqFields {
 public:
  using Spellings = std::initializer_list<std::string_view>;

  explicit GptqFields(const std::filesystem::path& folder)
      : places_{ConfigFile::read_optional(folder / "quantize_config.json"),
                ConfigFile::read_optional(folder / "quant_config.json"),
                ConfigFile::read_optional(folder / "config.json").child("quantization_config")} {
    std::erase_if(places_, [](const ConfigFile& place) { return place.empty(); });
  }

  const std::vector<ConfigFile>& places() const { return places_; }

  /// The first value found. With `must_agree`, another value elsewhere is an error.
  template <class T>
  T get(Spellings spellings, T fallback, bool must_agree = false) const {
    std::optional<T> value;
    std::string first_place;
    for (const ConfigFile& place : places_) {
      for (const std::string_view field : spellings) {
        if (!place.has(field)) continue;
        if (!value) {
          value = place.get<T>(field);
          first_place = place.where(field);
        } else if (must_agree && place.get<T>(field) != *value) {
          place.refuse(field, concat("that conflicts with ", first_place, ", which is ", *value));
        }
      }
    }
    return value.value_or(fallback);
  }

 private:
  std::vector<ConfigFile> places_;
};

inline void refuse_other_schemes(const ConfigFile& place) {
  const std::string_view method_field = place.spelling({"quant_method", "method"});
  auto method = place.get<std::string>(method_field, "gptq");
  for (char& letter : method) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (method != "gptq") place.refuse(method_field, "lamina implements only GPTQ");
  // Old AWQ and bitsandbytes configs name no method.
  if (!place.has(method_field) && place.has("zero_point") && place.has("version")) {
    place.refuse("version", "that is AWQ, and lamina implements only GPTQ");
  }
  for (const char* field : {"is_marlin_format", "load_in_8bit", "load_in_4bit"}) place.expect_unset(field);
  for (const char* field : {"checkpoint_format", "format"}) place.choice(field, {"gptq", "gptq_v2"});
  place.choice("pack_dtype", {"int32", "torch.int32"});
  const std::string_view bits_field = place.spelling({"bits", "w_bit", "wbits"});
  const auto bits = place.get<Index>(bits_field, 4);
  if (bits != 2 && bits != 3 && bits != 4 && bits != 8) place.refuse(bits_field, "lamina implements 2, 3, 4 and 8");
}

LAMINA_BODY std::optional<GptqConfig> read_gptq_config(const std::filesystem::path& folder) {
  const GptqFields fields(folder);
  if (fields.places().empty()) return std::nullopt;
  GptqConfig config;
  bool static_groups = fields.get({"static_groups"}, false);
  bool desc_act = false;
  for (const ConfigFile& place : fields.places()) {
    refuse_other_schemes(place);
    const ConfigFile meta = place.child("meta");
    static_groups = static_groups || meta.get<bool>("static_groups", false);
    desc_act = desc_act || place.get<bool>("desc_act", false);
    for (const std::string& tool : meta.list<std::string>("quantizer")) {
      constexpr std::string_view name = "gptqmodel:";
      if (tool.starts_with(name)) {
        config.gptqmodel_version =
            static_cast<int>(std::clamp(std::strtol(&tool[name.size()], nullptr, 10), 0L, 1000L));
      }
    }
  }
  config.bits = static_cast<int>(fields.get<Index>({"bits", "w_bit", "wbits"}, 4, true));
  config.group_size = fields.get<Index>({"group_size", "q_group_size"}, 0, true);
  config.zeros_less_one = fields.get<std::string>({"checkpoint_format", "format"}, "gptq", true) == "gptq";
  config.symmetric = fields.get({"sym"}, true);
  config.act_order = desc_act && !static_groups;
  config.file_base_name = fields.get<std::string>({"model_file_base_name"}, "");
  return config;
}

}  // namespace lamina::detail
