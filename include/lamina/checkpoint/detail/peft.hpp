#pragma once

#include <filesystem>
#include <string>

#include <lamina/checkpoint/weight_source.hpp>

namespace lamina::detail {

/// A PEFT adapter folder, with its keys as the wrapped layout has them under `prefix`.
WeightSource open_adapter(const std::filesystem::path& folder, const std::string& prefix);

/// A folder's weights, with what PEFT has left in or beside them.
WeightSource with_own_adapter(WeightSource source, const std::filesystem::path& folder);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/peft.ipp>
#endif
