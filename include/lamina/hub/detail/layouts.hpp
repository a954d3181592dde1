#pragma once

#include <array>
#include <string_view>

namespace lamina::hub::detail {

/// A kind of repository that has a config of its own, and its language model's config and tokenizer in a subfolder.
/// The weights stay at the top. A dot in the name of a field goes into an object.
struct NestedLayout {
  const char* config;                           ///< The file that marks a repository of this kind.
  const char* folder_field;                     ///< The field of that file that names the subfolder.
  const char* default_folder;                   ///< The subfolder if that field is not set.
  const char* list;                             ///< An optional JSON file that names more files, relative to itself.
  std::array<std::string_view, 2> file_fields;  ///< The fields of that file that hold such names, at any depth.
};

/// The families whose repositories are not laid out as transformers saves a model.
inline constexpr std::array kNestedLayouts{
    // Maya3. A cloned voice keeps its embedding and its clips' codes in files of their own.
    NestedLayout{.config = "maya3_config.json",
                 .folder_field = "model.backbone",
                 .default_folder = "backbone",
                 .list = "voices/voices.json",
                 .file_fields = {"ecapa", "codes"}},
};

}  // namespace lamina::hub::detail
