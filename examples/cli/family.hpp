#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/bench/cost.hpp>
#include <lamina/bench/timing.hpp>
#include <lamina/checkpoint/bind_report.hpp>
#include <lamina/checkpoint/weight_source.hpp>
#include <lamina/observe/profile.hpp>
#include <lamina/observe/trace.hpp>
#include <lamina/pipelines/detail/harness.hpp>

#include "common.hpp"

namespace lamina::cli {

using detail::ForwardRequest;
using detail::ids_tensor;

struct BenchRequest {
  std::string preset;            ///< Empty for a folder.
  std::filesystem::path folder;  ///< Empty for a preset.
  std::optional<Index> prompt_tokens;
  std::optional<Index> new_tokens;  ///< Or frames.
  std::optional<double> audio_seconds;
  std::optional<Index> codebooks;
  Index streams = 1;
  Index repeats = 3;
  std::map<std::string, Profile>* profiles = nullptr;

  /// For a Profiler of one phase of the work; null unless profiles are wanted.
  Profile* profile(const std::string& phase) const { return profiles != nullptr ? &(*profiles)[phase] : nullptr; }
};

/// Named results, in the order in which to show them.
using Figures = std::vector<std::pair<std::string, double>>;

/// The most memory that the process has held so far.
inline double peak_bytes() {
  detail::BenchRecord record({});
  record.record("load", 0.0);
  record.add_load_and_peak();
  return record.report().figures.back().second;
}

/// The bytes that a bound tensor takes once loaded as a matrix in `format`.
inline double loaded_bytes(const BindReport::Binding& binding, WeightFormat format) {
  return bench::cost_of(binding, format).bytes;
}

/// What the general commands can do with one family of models on one backend.
struct Family {
  std::string name;
  std::vector<std::string> presets;
  bool (*recognises)(const std::filesystem::path& folder, const ConfigFile& config);
  BindReport (*inspect)(const Common&, const std::filesystem::path& folder, const WeightSource&);
  TensorMap (*forward)(const Common&, const ForwardRequest&);
  Figures (*bench)(const Common&, const BenchRequest&);
};

using Families = std::map<std::string, Family>;

inline bool add_family(const char* backend, const Family& family) noexcept {
  return registry<Families>()[backend].emplace(family.name, family).second;
}

/// The families of add_family(), as the library's.
inline lamina::Families legacy_families(const Common& common) {
  lamina::Families all;
  for (const auto& [name, family] : registry<Families>()[common.backend]) {
    detail::ToolsJob job{family.presets};
    job.inspect = [common, run = family.inspect](const auto&, const auto& folder, const auto& source) {
      return run(common, folder, source);
    };
    job.forward = [common, run = family.forward](const auto&, const auto& request) { return run(common, request); };
    job.bench = [common, run = family.bench](const auto&, const detail::BenchRequest& r) {
      tools::BenchReport report;
      report.figures = run(common, {r.preset, r.folder, r.prompt_tokens, r.new_tokens, r.audio_seconds, r.codebooks,
                                    r.streams, r.repeats, r.profile ? &report.profiles : nullptr});
      return report;
    };
    all.add(lamina::Family(name, family.recognises).add(job));
  }
  return all;
}

struct FamilyName {
  std::string name;
};

inline const FamilyName& family_of(const Common& common, const std::filesystem::path& folder) {
  static FamilyName found;
  return found = {common.families().family_of(folder).name()};
}

}  // namespace lamina::cli
