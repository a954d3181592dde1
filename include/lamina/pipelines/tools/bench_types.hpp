#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/observe/profile.hpp>

namespace lamina::tools {

/// The work that a benchmark times. Each family has its own defaults, and uses the sizes that apply to it.
struct BenchOptions {
  std::optional<Index> prompt_tokens;
  std::optional<Index> new_tokens;  ///< Or frames.
  std::optional<double> audio_seconds;
  std::optional<Index> codebooks;
  Index streams = 1;       ///< That share each decode step of a text model.
  Index repeats = 3;       ///< The runs to take the median of.
  std::uint64_t seed = 0;  ///< Of random weights.
  bool profile = false;    ///< Adds a run that is timed by layer.
};

/// What a benchmark measured.
struct BenchReport {
  std::vector<std::pair<std::string, double>> figures;  ///< By name, in the order in which to show them.
  std::map<std::string, Profile> profiles;              ///< By phase of the work.
};

}  // namespace lamina::tools
