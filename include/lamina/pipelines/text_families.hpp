#pragma once

#include <filesystem>
#include <string_view>
#include <type_traits>
#include <utility>

#include <lamina/layers/auto_linear.hpp>
#include <lamina/models/chatglm.hpp>
#include <lamina/models/deepseek_v3.hpp>
#include <lamina/models/gemma2.hpp>
#include <lamina/models/gemma3.hpp>
#include <lamina/models/glm.hpp>
#include <lamina/models/llama.hpp>
#include <lamina/models/mixtral.hpp>
#include <lamina/models/phi3.hpp>
#include <lamina/models/qwen3.hpp>
#include <lamina/models/qwen3_moe.hpp>
#include <lamina/pipelines/text_family.hpp>

namespace lamina {
namespace detail {

/// A family, and how its configs become those of its model type.
template <class Model>
struct StockTextFamily {
  using Config = std::remove_cvref_t<decltype(std::declval<Model>().config())>;

  Family family;
  Config (*parse)(const ConfigFile& file);

  template <class Own>
  static StockTextFamily of(Family family) {
    return {std::move(family), [](const ConfigFile& file) -> Config { return Own::from(file); }};
  }

  Config config_in(const std::filesystem::path& folder) const {
    return parse(ConfigFile::read(folder / "config.json"));
  }
};

/// Families that differ only in their configs share a model type, which a backend then compiles once.
template <Backend B>
void for_each_stock_text_family(auto visit) {
  using P = AutoLinear<B>;
  using Usual = StockTextFamily<CausalLm<B, P>>;
  visit(Usual::template of<LlamaConfig>(Family("llama", {"mistral", "ministral", "qwen2"})));
  visit(Usual::template of<Qwen3Config>(Family("qwen3")));
  visit(Usual::template of<ChatGlmConfig>(Family("chatglm")));
  visit(Usual::template of<GlmConfig>(Family("glm", {"glm4"})));
  visit(Usual::template of<Phi3Config>(Family("phi3")));
  visit(StockTextFamily<GemmaLm<B, P>>::template of<Gemma2Config>(Family("gemma2")));
  visit(StockTextFamily<GemmaLm<B, P>>::template of<Gemma3Config>(Family("gemma3", {"gemma3_text"})));
  if constexpr (Supports<B, op::Route, op::Fill>) {
    visit(StockTextFamily<Mixtral<B, P>>::template of<MixtralConfig>(Family("mixtral")));
    visit(StockTextFamily<Qwen3Moe<B, P>>::template of<Qwen3MoeConfig>(Family("qwen3_moe")));
    visit(StockTextFamily<DeepseekV3<B, P>>::template of<DeepseekV3Config>(Family("deepseek_v3")));
  }
}

template <Backend B, class Model>
Family with_text_job(const StockTextFamily<Model>& stock) {
  const auto open = [stock](const std::filesystem::path& folder, const PipelineOptions& options,
                            const AnyTextModel* beside) {
    return open_text_model<B, Model>(folder, stock.config_in(folder), options, beside);
  };
  const auto check = [stock](const std::filesystem::path& folder, std::string_view /*kind*/) {
    stock.config_in(folder);
    check_weight_format(folder);
  };
  return Family(stock.family).add(TextJob{open}).check_with(check);
}

}  // namespace detail

/// The stock text families on a backend. Their weights may be dense or quantised, with or without LoRA.
template <class B>
Families text_families() {
  static_assert(Backend<B>);  // As a constraint it would give the instance another symbol under clang than under g++.
  Families families;
  detail::for_each_stock_text_family<B>([&](const auto& stock) { families.add(detail::with_text_job<B>(stock)); });
  return families;
}

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/backends/cpu.hpp>
extern template lamina::Families lamina::text_families<lamina::Cpu>();
#endif
