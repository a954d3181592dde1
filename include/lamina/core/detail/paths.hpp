#pragma once

#include <filesystem>
#include <system_error>

#include <lamina/core/error.hpp>

namespace lamina::detail {

/// A link to nothing counts, so that opening it names the real fault.
inline bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

inline void check_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(folder, ignored)) {
    throw FileError(folder, std::filesystem::exists(folder, ignored) ? ": expected a model's folder, not a file"
                                                                     : ": no such folder");
  }
}

}  // namespace lamina::detail
