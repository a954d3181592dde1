#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include <lamina/layers/auto_linear.hpp>
#include <lamina/models/chatglm.hpp>
#include <lamina/models/llama.hpp>
#include <lamina/models/qwen3.hpp>
#include <lamina/pipelines/text_family.hpp>

namespace lamina {
namespace detail {

/// The stock families differ only in their configs, so a backend compiles one model for all of them.
template <Backend B>
using StockTextModel = CausalLm<B, AutoLinear<B>>;

struct StockTextFamily {
  Family family;
  DecoderConfig (*parse)(const ConfigFile& file);

  DecoderConfig config_in(const std::filesystem::path& folder) const {
    return parse(ConfigFile::read(folder / "config.json"));
  }
};

template <class Config>
DecoderConfig parse_as(const ConfigFile& file) {
  return Config::from(file);
}

inline std::vector<StockTextFamily> stock_text_families() {
  return {{Family("llama", {"mistral", "ministral", "qwen2"}), parse_as<LlamaConfig>},
          {Family("qwen3"), parse_as<Qwen3Config>},
          {Family("chatglm"), parse_as<ChatGlmConfig>}};
}

template <Backend B>
Family with_text_job(const StockTextFamily& stock) {
  const auto open = [stock](const std::filesystem::path& folder, const PipelineOptions& options) {
    return open_token_stream<B, StockTextModel<B>>(folder, stock.config_in(folder), options);
  };
  const auto check = [stock](const std::filesystem::path& folder, std::string_view /*kind*/) {
    stock.config_in(folder);
    check_weight_format(folder);
  };
  return Family(stock.family).add(TextJob{open}).check_with(check);
}

}  // namespace detail

/// The stock text families on a backend: llama (with Mistral and Qwen2), qwen3 and chatglm. Their weights may be dense
/// or GPTQ, with or without LoRA.
template <class B>
Families text_families() {
  static_assert(Backend<B>);  // As a constraint it would give the instance another symbol under clang than under g++.
  Families families;
  for (const auto& stock : detail::stock_text_families()) families.add(detail::with_text_job<B>(stock));
  return families;
}

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/backends/cpu.hpp>
extern template lamina::Families lamina::text_families<lamina::Cpu>();
#endif
