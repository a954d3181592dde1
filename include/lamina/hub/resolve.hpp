#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <lamina/core/error.hpp>
#include <lamina/hub/cache.hpp>
#include <lamina/hub/names.hpp>
#include <lamina/hub/options.hpp>
#include <lamina/hub/repository.hpp>

namespace lamina::hub {

/// An existing path as it is, or else the folder in the Hugging Face cache that holds the repository `org/model`,
/// after downloading what is not there yet. Several threads and processes may call it at once.
///
/// Throws `HubError` for faults of the network or the hub, and `FileError` for a missing path or an unwritable cache.
inline std::filesystem::path resolve(std::string_view folder_or_name, const Options& options = {}) {
  namespace fs = std::filesystem;
  const std::string name(folder_or_name);
  try {
    if (fs::exists(name)) return name;
    if (!detail::is_repository_name(name)) {
      throw FileError("\"", name, "\": no such file or folder, and not a hub name of the form org/model");
    }
    // A slip in `models/llama` should not fetch a stranger's repository.
    if (const fs::path parent = fs::path(name).parent_path();
        fs::is_directory(parent) && !fs::exists(detail::Cache(name).folder())) {
      throw FileError("\"", name, "\": no such file or folder in ", fs::absolute(parent),
                      "; if it is a hub name, run from a folder that has no ", parent, '/');
    }
    if (!detail::is_inner_path(options.revision)) {
      throw InputError("\"", options.revision, "\" is not a revision; expected a branch, a tag or a commit hash");
    }
    return detail::Repository(name, options).snapshot();
  } catch (const fs::filesystem_error& error) {
    throw FileError(error.path1(), ": ", error.code().message());
  }
}

}  // namespace lamina::hub
