#pragma once

#include <filesystem>
#include <string_view>

#include <lamina/core/error.hpp>
#include <lamina/hub/options.hpp>

namespace lamina::hub {

/// An existing path as it is, or else the folder in the Hugging Face cache that holds the repository `org/model`,
/// after downloading what is not there yet. Several threads and processes may call it at once.
///
/// Throws `HubError` for faults of the network or the hub, and `FileError` for a missing path or an unwritable cache.
std::filesystem::path resolve(std::string_view folder_or_name, const Options& options = {});

}  // namespace lamina::hub

#ifndef LAMINA_COMPILED
#include <lamina/hub/resolve.ipp>
#endif
