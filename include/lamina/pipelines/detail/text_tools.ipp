#pragma once

#include <algorithm>
#include <cmath>

#include <lamina/bench/cost.hpp>
#include <lamina/checkpoint/detail/tokenizer_files.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/output_file.hpp>
#include <lamina/core/detail/random.hpp>
#include <lamina/pipelines/detail/text_presets.hpp>
#include <lamina/pipelines/detail/text_tools.hpp>
#include <lamina/text/detail/template_files.hpp>

namespace lamina::detail {

/// The weights that a decode step of one stream reads: the chosen experts and all the rest but the embedding, unless
/// that is the output layer too.
inline double bytes_per_step(const TextWork& work, const BindReport& keys, WeightFormat format) {
  const auto is_head = [&](const auto& binding) { return binding.key.starts_with(work.keys.head); };
  const bool own_head = std::ranges::any_of(keys.bound, is_head);
  double bytes = 0.0;
  for (const auto& binding : keys.bound) {
    if (own_head && binding.key.starts_with(work.keys.embedding)) continue;
    const bool expert = binding.key.find(concat('.', MixtureKeys{}.experts, '.')) != std::string::npos;
    bytes += bench::cost_of(binding, format).bytes * (expert ? work.expert_share : 1.0);
  }
  return bytes;
}

LAMINA_BODY std::optional<TextPreset> text_preset_of(const std::string& family) {
  if (family == "qwen3") return TextPreset{"qwen3-1.7b", kQwen3Preset};
  if (family == "qwen3_moe") return TextPreset{"qwen3-moe", kQwen3MoePreset};
  if (family == "chatglm") return TextPreset{"glm-4-9b", kGlm4Preset, DType::f16, GptqConfig{}};
  return std::nullopt;
}

LAMINA_BODY void add_adapter_files(const LoadOptions& options, const std::filesystem::path& folder,
                                   const std::filesystem::path& draft) {
  namespace fs = std::filesystem;
  const fs::path& adapter = options.adapter;
  if (adapter.empty()) return;
  const auto take = [&](std::string_view name) {
    fs::remove(draft / name);
    if (is_present(adapter / name)) fs::copy_file(adapter / name, draft / name);
  };
  if (has_tokenizer(adapter)) {
    std::ranges::for_each(kVocabularyFiles, take);
    take(kMergesTxt);
    take(kAddedTokensJson);
  }
  if (has_tokenizer(adapter) || is_present(adapter / kTokenizerConfigJson)) {
    take(kTokenizerConfigJson);
    take(kSpecialTokensMapJson);
  }
  if (is_present(adapter / "generation_config.json")) take("generation_config.json");

  // The template may have been in a file that is now replaced, so it gets one of its own, which wins.
  text::detail::TemplateSources templates = text::detail::read_template_sources(adapter);
  if (templates.empty()) templates = text::detail::read_template_sources(folder);
  fs::remove(draft / "chat_template.jinja");
  fs::remove_all(draft / "additional_chat_templates");
  if (templates.contains("default")) write_file(draft / "chat_template.jinja", templates.at("default").text);
  if (!templates.contains("tool_use")) return;
  fs::create_directory(draft / "additional_chat_templates");
  write_file(draft / "additional_chat_templates/tool_use.jinja", templates.at("tool_use").text);
}

LAMINA_BODY std::vector<TokenId> random_ids(Index count, Index vocab_size) {
  Random random(1);
  std::vector<TokenId> ids(count);
  for (TokenId& id : ids) id = static_cast<TokenId>(random.bits() % vocab_size);
  return ids;
}

LAMINA_BODY void add_text_figures(BenchRecord& record, const TextWork& work, const BindReport& keys,
                                  WeightFormat format, Index streams, Index cache_bytes,
                                  FunctionRef<bench::Limits()> measure_limits) {
  const double tokens_per_s = record.median("prefill_rate");
  const double steps_per_s = record.median("step_rate");
  const double step_bytes = bytes_per_step(work, keys, format);
  record.add("prefill_tokens_per_s", tokens_per_s);
  record.add("decode_tokens_per_s", steps_per_s * static_cast<double>(streams));
  record.add_load_and_peak();
  record.add("kv_cache_bytes", static_cast<double>(cache_bytes));
  record.add("weight_bytes_per_step", std::round(step_bytes));
  const bench::Limits limits = measure_limits();
  record.add_bandwidth(limits, "decode", steps_per_s * step_bytes);
  if (limits.flops_per_s == 0.0) return;
  const double operations_per_s = 2.0 * tokens_per_s * static_cast<double>(work.weights);
  record.add("fma_peak_gflop_per_s", limits.flops_per_s / 1e9);
  record.add("prefill_share_of_fma_peak", operations_per_s / limits.flops_per_s);
  const auto packed = [](const auto& binding) {
    return binding.info.dtype == DType::i32 || binding.info.dtype == DType::i8;
  };
  if (format != WeightFormat::int8 && format != WeightFormat::int4 && std::ranges::none_of(keys.bound, packed)) return;
  record.add("integer_peak_gop_per_s", limits.integer_ops_per_s / 1e9);
  record.add("prefill_share_of_integer_peak", operations_per_s / limits.integer_ops_per_s);
}

}  // namespace lamina::detail
