#pragma once

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include <lamina/checkpoint/detail/quantisation.hpp>
#include <lamina/checkpoint/detail/quantisation_fields.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

/// `field` of `place` is where the scheme comes from.
inline void add_scheme(Quantisation& to, const Quantisation::Scheme& scheme, const ConfigFile& place,
                       std::string_view field) {
  if (std::ranges::find(to.schemes, scheme) != to.schemes.end()) return;
  if (std::ssize(to.schemes) == Quantisation::kMaxSchemes)
    place.refuse(field, concat("the config has over ", Quantisation::kMaxSchemes, " different schemes"));
  to.schemes.push_back(scheme);
}

/// The config itself, and its overrides for some modules: GPTQModel's `dynamic` and AutoRound's `extra_config`.
inline std::vector<ConfigFile> with_overrides(const ConfigFile& place) {
  std::vector<ConfigFile> all{place};
  for (const char* field : {"dynamic", "extra_config"}) {
    if (!place.is_object(field)) continue;
    const ConfigFile overrides = place.child(field);
    for (const std::string& modules : place.names_in(field)) {
      if (overrides.is_object(modules)) all.push_back(overrides.child(modules));
    }
  }
  return all;
}

/// What GPTQ, AWQ and AutoRound have in common.
inline void read_qweight_settings(const ConfigFile& place, Quantisation& to) {
  for (const char* field : {"is_marlin_format", "load_in_8bit", "load_in_4bit"}) place.expect_unset(field);
  place.child("meta").expect_unset("rotation");
  for (const ConfigFile& settings : with_overrides(place)) {
    // Each of these adds a step to the forward pass.
    for (const char* field : {"rotation", "rotation_config", "spinquant_config", "hadamard_config", "adapter"})
      settings.expect_unset(field);
    if (settings.get<Index>("act_bits", 16) < 16) settings.refuse("act_bits", "lamina does not quantise activations");
    if (settings.get<Index>("bits", 4) >= 16) continue;  // Modules left dense.
    settings.choice("data_type", {"int", "int_sym", "int_asym"});
    settings.choice("pack_dtype", {"int32", "torch.int32"});
    const std::string_view field = settings.spelling({"group_size", "q_group_size"});
    if (settings.has(field)) add_scheme(to, {.block_cols = settings.get<Index>(field)}, settings, field);
  }
}

inline GptqConfig read_gptq(const QuantisationFields& fields) {
  GptqConfig config;
  bool static_groups = fields.get({"static_groups"}, false);
  bool desc_act = false;
  for (const ConfigFile& place : fields.places()) {
    for (const char* field : {"checkpoint_format", "format"}) place.choice(field, {"gptq", "gptq_v2"});
    const std::string_view bits_field = place.spelling({"bits", "w_bit", "wbits"});
    const auto bits = place.get<Index>(bits_field, 4);
    if (bits != 2 && bits != 3 && bits != 4 && bits != 8) place.refuse(bits_field, "lamina implements 2, 3, 4 and 8");
    const ConfigFile meta = place.child("meta");
    static_groups = static_groups || meta.get<bool>("static_groups", false);
    for (const ConfigFile& settings : with_overrides(place))
      desc_act = desc_act || settings.get<bool>("desc_act", false);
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

inline void read_awq(const QuantisationFields& fields, Quantisation& to) {
  to.layout = Quantisation::Layout::awq;
  for (const ConfigFile& place : fields.places()) {
    for (const char* field : {"version", "format", "checkpoint_format"}) choice_in_any_case(place, field, {"gemm"});
    for (const char* field : {"bits", "w_bit"}) place.expect<Index>(field, 4);
    if (place.get<std::string>("backend", "") == "llm-awq") place.refuse("backend", "lamina implements only GEMM");
  }
  fields.get<Index>({"group_size", "q_group_size"}, 0, true);
}

/// AutoRound packs as AWQ, or as GPTQ with either kind of zero points. `place` names the method.
inline void read_auto_round(const QuantisationFields& fields, const ConfigFile& place, QuantisationConfig& to) {
  const auto backend = place.get<std::string>("backend", "");
  if (!place.has("packing_format") && backend.starts_with("auto_round") && !contains(backend, ":gptq"))
    place.refuse("backend", "there is no packing_format to say how the zero points are stored");
  const std::string packing =
      place.choice("packing_format", {"auto_round:auto_gptq", "auto_round:gptq", "auto", "auto_round",
                                      "auto_round:gptqmodel", "auto_round:auto_awq", "auto_round:awq"});
  if (packing.ends_with("awq")) return read_awq(fields, to.quantisation);
  to.gptq = read_gptq(fields);
  to.gptq->zeros_less_one = packing != "auto_round" && packing != "auto_round:gptqmodel";
  // Zero points can be taken for mislabelled ones only if every module is symmetric.
  for (const ConfigFile& settings : with_overrides(place))
    to.gptq->symmetric = to.gptq->symmetric && settings.get<bool>("sym", true);
}

inline Quantisation::Scheme with_block(Quantisation::Scheme scheme, const ConfigFile& place, std::string_view field) {
  const std::vector<Index> block = place.list<Index>(field);
  if (block.size() != 2 || block[0] < 1 || block[1] < 1) place.refuse(field, "expected two numbers above 0");
  scheme.block_rows = block[0];
  scheme.block_cols = block[1];
  return scheme;
}

inline void read_fp8(const ConfigFile& place, QuantisationConfig& to) {
  Quantisation::Scheme scheme{.floats = true, .block_rows = 128, .block_cols = 128};
  if (place.has("weight_block_size")) scheme = with_block(scheme, place, "weight_block_size");
  choice_in_any_case(place, "fmt", {"e4m3", "e5m2"});
  choice_in_any_case(place, "activation_scheme", {"dynamic", "static"});
  place.choice("scale_fmt", {"float", "ue8m0"});
  to.quantisation = {Quantisation::Layout::fp8, {scheme}};
  to.notices.push_back(concat(place.where("quant_method"), ": activations and the KV cache are not rounded to FP8"));
}

/// The `weights` of one of compressed-tensors' config groups.
inline Quantisation::Scheme read_compressed_scheme(const ConfigFile& weights) {
  Quantisation::Scheme scheme{.floats = choice_in_any_case(weights, "type", {"int", "float"}) == "float",
                              .bits = static_cast<int>(weights.size("num_bits", 8, 8)),
                              .symmetric = weights.get<bool>("symmetric", true)};
  if (scheme.floats) weights.expect<Index>("num_bits", 8);
  if (scheme.floats) weights.expect("symmetric", true);
  weights.expect_unset("dynamic");
  std::string strategy = choice_in_any_case(weights, "strategy", {"tensor", "channel", "group", "block"});
  if (!weights.has("strategy") && weights.has("group_size"))
    strategy = weights.get<Index>("group_size") == -1 ? "channel" : "group";
  if (strategy == "tensor") scheme.block_rows = 0;
  if (strategy == "group") scheme.block_cols = weights.size("group_size");
  if (strategy == "block") scheme = with_block(scheme, weights, "block_structure");
  if (weights.is_text("actorder")) {
    const std::string order = choice_in_any_case(weights, "actorder", {"weight", "static", "group", "dynamic"});
    scheme.act_order = order == "group" || order == "dynamic";
  } else {
    scheme.act_order = weights.get<bool>("actorder", false);
  }
  return scheme;
}

inline void read_compressed_tensors(const ConfigFile& outer, QuantisationConfig& to) {
  const ConfigFile place = outer.child("quantization_config").over(outer);
  to.quantisation.layout = Quantisation::Layout::compressed_tensors;
  place.child("sparsity_config").choice("format", {"dense"});
  place.expect_unset("moe_sparsity_config");
  // A transform of weights is already part of them; the others work on activations.
  const ConfigFile transforms = place.child("transform_config");
  for (const std::string& name : transforms.names_in("config_groups")) {
    for (const ConfigFile& use : transforms.child("config_groups").child(name).children("apply"))
      use.choice("location", {"weight_input", "weight_output"});
  }
  std::string activations;
  for (const std::string& name : place.names_in("config_groups")) {
    const ConfigFile group = place.child("config_groups").child(name);
    for (const char* field : {"output_activations", "input_activations"}) {
      if (group.has(field)) activations = group.where(field);
    }
    if (!group.has("weights")) continue;
    // The format "dense" leaves the rounding of the weights to the forward pass.
    const ConfigFile& stating_format = group.has("format") ? group : place;
    stating_format.choice("format",
                          {"pack-quantized", "int-quantized", "float-quantized", "naive-quantized", "mixed-precision"});
    add_scheme(to.quantisation, read_compressed_scheme(group.child("weights")), group, "weights");
  }
  if (!activations.empty()) to.notices.push_back(activations + ": activations are not quantised as this asks");
  if (place.has("kv_cache_scheme"))
    to.notices.push_back(place.where("kv_cache_scheme") + ": the KV cache is not quantised as this asks");
}

LAMINA_BODY QuantisationConfig read_quantisation_config(const std::filesystem::path& folder) {
  const QuantisationFields fields(folder);
  if (fields.places().empty()) return {};
  std::string method;
  ConfigFile naming;  // The last place that names the method.
  for (const ConfigFile& place : fields.places()) {
    const std::string_view field = place.spelling({"quant_method", "method"});
    if (!place.has(field)) continue;
    const std::string named = choice_in_any_case(
        place, field, {"gptq", "awq", "auto-round", "compressed-tensors", "fp8", "mxfp8", "fbgemm_fp8"});
    if (!method.empty() && named != method) place.refuse(field, "that conflicts with " + naming.where(field));
    method = named;
    naming = place;
  }
  // Old configs name no method.
  if (method.empty())
    method = std::ranges::any_of(fields.places(), [](const ConfigFile& place) { return place.has("zero_point"); })
                 ? "awq"
                 : "gptq";

  QuantisationConfig config;
  if (method == "compressed-tensors") {
    read_compressed_tensors(naming, config);
  } else if (method.ends_with("fp8")) {
    read_fp8(naming, config);
  } else {
    for (const ConfigFile& place : fields.places()) read_qweight_settings(place, config.quantisation);
    if (method == "gptq") config.gptq = read_gptq(fields);
    if (method == "awq") read_awq(fields, config.quantisation);
    if (method == "auto-round") read_auto_round(fields, naming, config);
  }
  if (std::ranges::any_of(config.quantisation.schemes, &Quantisation::Scheme::floats)) {
    config.notices.push_back(concat(
        folder, ": FP8 weights take up to 32 bits each in memory, unless they are loaded as bf16, int8 or int4"));
  }
  return config;
}

}  // namespace lamina::detail
