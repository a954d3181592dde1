#pragma once

#include <filesystem>
#include <string_view>

#include <lamina/checkpoint/detail/quantisation.hpp>
#include <lamina/checkpoint/load.hpp>

namespace lamina::detail {

/// What open_checkpoint() refuses before it looks for the weights.
inline void check_weight_format(const std::filesystem::path& folder) { read_quantisation_config(folder); }

/// The Family::ConfigCheck of a family whose jobs all read one config.
template <class Config>
void check_configs(const std::filesystem::path& folder, std::string_view /*kind*/) {
  read_config<Config>(folder);
  check_weight_format(folder);
}

}  // namespace lamina::detail
