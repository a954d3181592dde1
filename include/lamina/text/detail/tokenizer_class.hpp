#pragma once

// A vocabulary with no tokenizer.json leaves the other stages to a Python class of transformers.

#include <algorithm>
#include <array>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/checkpoint/detail/tokenizer_settings.hpp>
#include <lamina/core/detail/json_field.hpp>
#include <lamina/text/detail/pipeline.hpp>
#include <lamina/text/detail/tokenizer_config.hpp>

namespace lamina::text::detail {

/// The class that takes everything from the vocabulary's file.
inline constexpr std::string_view kGenericClass = "TokenizersBackend";

/// The class that transformers registers for a `model_type`.
struct ModelClass {
  std::string_view model_type, name;
  bool overrides = false;  ///< It wins over the class that the folder names.
};

inline constexpr auto kModelClasses = std::to_array<ModelClass>({
    {"bart", "RobertaTokenizer"},
    {"bert", "BertTokenizer"},
    {"gemma", "GemmaTokenizer"},
    {"gemma2", "GemmaTokenizer"},
    {"gemma3", "GemmaTokenizer"},
    {"gemma3_text", "GemmaTokenizer"},
    {"gpt2", "GPT2Tokenizer"},
    {"gpt_neo", "GPT2Tokenizer"},
    {"gpt_neox", "GPTNeoXTokenizer"},
    {"gptj", "GPT2Tokenizer"},
    {"granite", kGenericClass, true},
    {"llama", kGenericClass},
    {"ministral", kGenericClass, true},
    {"mistral", kGenericClass, true},
    {"mixtral", kGenericClass, true},
    {"moshi", kGenericClass},
    {"mt5", "T5Tokenizer"},
    {"opt", "GPT2Tokenizer"},
    {"phi3", kGenericClass, true},
    {"qwen2", "Qwen2Tokenizer", true},
    {"qwen2_moe", "Qwen2Tokenizer"},
    {"qwen3", "Qwen2Tokenizer"},
    {"qwen3_moe", "Qwen2Tokenizer"},
    {"roberta", "RobertaTokenizer"},
    {"t5", "T5Tokenizer"},
    {"xlm-roberta", "XLMRobertaTokenizer"},
});

/// The class that AutoTokenizer picks for the folder of `file`. One that is not `implemented` for it is refused.
inline std::string choose_class(const std::filesystem::path& file, const TokenizerSettings& settings,
                                std::span<const std::string_view> implemented) {
  const JsonFile model(file.parent_path() / "config.json", JsonFile::Need::optional);
  const JsonField declared = settings.class_field(model), type = model["model_type"];
  const auto registered = std::ranges::find(kModelClasses, type ? type.string() : "", &ModelClass::model_type);
  const auto is_implemented = [&](std::string_view name) { return std::ranges::count(implemented, name) != 0; };
  std::string name(declared                            ? declared.string()
                   : registered != kModelClasses.end() ? registered->name
                   : type                              ? ""
                                                       : kGenericClass);
  if (name.ends_with("Fast")) name.resize(name.size() - 4);
  if (name == "PreTrainedTokenizer") name = kGenericClass;
  if (name == "BartTokenizer") name = "RobertaTokenizer";
  if (registered != kModelClasses.end() && registered->overrides && is_implemented(registered->name) &&
      !settings["auto_map"]) {
    name = registered->name;
  }
  if (is_implemented(name)) return name;
  std::string known;
  for (const std::string_view other : implemented) known += concat(known.empty() ? "" : ", ", other);
  const JsonField cause = declared || !type ? declared : type;
  cause.refuse(concat("without a tokenizer.json, ", file.filename(), " is read only for a tokenizer_class of ", known));
}

/// The stages of a class, each a list of steps as a tokenizer.json would spell them.
struct ClassStages {
  std::string normalizers{}, pre_tokenizers{}, decoders{};
  TokenizerSettings::Defaults defaults{};
  /// The roles of the tokens that the class always puts around a text. With none, `add_bos_token` and `add_eos_token`.
  std::string_view opening{}, closing{};
  bool resets_flags = false;  ///< Its special tokens lose `lstrip` and the like.

  /// Adds these to any steps that the pipeline has.
  void add_to(Pipeline& pipeline) const {
    const auto sequence = [](std::string_view key, std::string_view steps) {
      return concat('"', key, R"(": {"type": "Sequence", ")", key, "\": [", steps, "]}");
    };
    const JsonFile stages(concat('{', sequence("normalizers", normalizers), ',',
                                 sequence("pretokenizers", pre_tokenizers), ',', sequence("decoders", decoders), '}'),
                          pipeline.file);
    pipeline.normalizer.read(stages["normalizers"]);
    pipeline.pre_tokenizer = PreTokenizer(stages["pretokenizers"]);
    pipeline.detokenizer = Detokenizer(stages["decoders"]);
  }

  /// Reads what depends on the ids of added tokens.
  void finish(const TokenizerSettings& settings, bool is_bpe, Pipeline& pipeline) const {
    read_common_settings(settings, defaults, is_bpe, pipeline);
    const auto append = [&](std::string_view role, std::vector<TokenId>& ids) {
      if (const auto token = settings.named(role, defaults)) ids.push_back(*pipeline.vocabulary.find(token->content));
    };
    if (!opening.empty()) append(opening, pipeline.prefix);
    if (!closing.empty()) return append(closing, pipeline.suffix);
    if (settings["add_bos_token"].flag(false)) append("bos_token", pipeline.prefix);
    if (settings["add_eos_token"].flag(false)) append("eos_token", pipeline.suffix);
  }
};

inline TokenizerSettings::Defaults roberta_roles() {
  return {{"bos_token", "<s>"},   {"eos_token", "</s>"},  {"sep_token", "</s>"},   {"cls_token", "<s>"},
          {"unk_token", "<unk>"}, {"pad_token", "<pad>"}, {"mask_token", "<mask>"}};
}

}  // namespace lamina::text::detail
