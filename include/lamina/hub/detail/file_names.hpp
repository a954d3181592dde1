#pragma once

#include <array>
#include <string_view>

// Every name under which a loader looks for a file in a model's folder, so that a model by name equals its folder.
// tests/hub/test_hub_models.py derives the names from the loaders, by their sources and by watching them run, and fails
// for one that a download would leave behind.
namespace lamina::hub::detail {

inline constexpr const char* kConfig = "config.json";
inline constexpr const char* kAdapterConfig = "adapter_config.json";

/// Say how the weights are packed, as `quantization_config` in config.json does.
inline constexpr std::array kQuantisationConfigs{"quantize_config.json", "quant_config.json",
                                                 "quantization_config.json"};

inline constexpr std::array kOtherConfigs{"generation_config.json", "preprocessor_config.json",
                                          "processor_config.json"};

/// A tokenizer has at least one of these.
inline constexpr std::array kVocabularies{"tokenizer.json",          "tokenizer.model",           "spiece.model",
                                          "sentencepiece.bpe.model", "tokenizer_spm_32k_3.model", "vocab.json"};

/// Each is enough to write a prompt's text.
inline constexpr std::array kTemplateHolders{"tokenizer_config.json", "chat_template.json", "chat_template.jinja"};

inline constexpr std::array kOtherTokenizerFiles{"special_tokens_map.json", "added_tokens.json", "merges.txt"};

/// The folder of a tokenizer's further templates, and the two in it that are chosen without being named.
inline constexpr std::string_view kTemplateFolder = "additional_chat_templates/";
inline constexpr std::array kUsualTemplates{"default.jinja", "tool_use.jinja"};

/// The first that a repository has is taken, here and in the next list.
inline constexpr std::array kAdapterWeights{"adapter_model.safetensors", "adapter_model.bin"};

/// For a repository that has no safetensors.
inline constexpr std::array kPickledWeights{"pytorch_model.bin", "pytorch_model.bin.index.json", "model.ckpt",
                                            "embedding_model.ckpt"};

}  // namespace lamina::hub::detail
