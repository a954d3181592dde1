#pragma once

#include <array>
#include <string_view>

// The names under which loaders look for files in a model's folder, beside those in tokenizer_files.hpp and
// weight_file_names.hpp. tests/hub/test_hub_models.py finds the names that the loaders use, in their sources and by
// watching them run, and fails for one that a download would leave behind.
namespace lamina::hub::detail {

inline constexpr const char* kConfig = "config.json";
inline constexpr const char* kAdapterConfig = "adapter_config.json";

/// Say how the weights are packed, as `quantization_config` in config.json does.
inline constexpr std::array kQuantisationConfigs{"quantize_config.json", "quant_config.json",
                                                 "quantization_config.json"};

inline constexpr std::array kOtherConfigs{"generation_config.json", "preprocessor_config.json",
                                          "processor_config.json"};

/// Each is enough to write a prompt's text.
inline constexpr std::array kTemplateHolders{"tokenizer_config.json", "chat_template.json", "chat_template.jinja"};

/// The folder of a tokenizer's further templates, and the two in it that are chosen without being named.
inline constexpr std::string_view kTemplateFolder = "additional_chat_templates/";
inline constexpr std::array kUsualTemplates{"default.jinja", "tool_use.jinja"};

}  // namespace lamina::hub::detail
