#pragma once

#include <array>

namespace lamina::hub::detail {

/// A kind of repository that has a config of its own, and its language model's config and tokenizer in a subfolder.
/// The weights stay at the top. A dot in the name of a field goes into an object.
struct NestedLayout {
  const char* config;          ///< The file that marks a repository of this kind.
  const char* folder_field;    ///< The field of that file that names the subfolder.
  const char* default_folder;  ///< The subfolder if that field is not set.
  const char* list;            ///< An optional JSON file that names more files, relative to itself.
  const char* list_field;      ///< The field of that file under which they are named, at any depth.
  const char* list_extension;  ///< Tells their names from the other strings there.
};

/// The families whose repositories are not laid out as transformers saves a model.
inline constexpr std::array kNestedLayouts{
    // Maya3. A cloned voice keeps its embedding and its clips' codes in .npy files.
    NestedLayout{.config = "maya3_config.json",
                 .folder_field = "model.backbone",
                 .default_folder = "backbone",
                 .list = "voices/voices.json",
                 .list_field = "voices",
                 .list_extension = ".npy"},
};

}  // namespace lamina::hub::detail
