#pragma once

#include <string>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/hub/detail/cache.hpp>
#include <lamina/hub/detail/names.hpp>
#include <lamina/hub/detail/repository.hpp>
#include <lamina/hub/resolve.hpp>

namespace lamina::hub {

LAMINA_BODY std::filesystem::path resolve(std::string_view folder_or_name, const Options& options) {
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
