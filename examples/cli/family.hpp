#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/bench/timing.hpp>
#include <lamina/checkpoint/bind_report.hpp>
#include <lamina/checkpoint/weight_source.hpp>
#include <lamina/observe/profile.hpp>
#include <lamina/observe/trace.hpp>

#include "common.hpp"

namespace lamina::cli {

struct ForwardRequest {
  std::filesystem::path folder;
  std::filesystem::path inputs_path;
  TensorMap inputs;
  Index greedy = 0;
  Trace* trace = nullptr;  ///< For a Tracer.

  bool has(const std::string& name) const { return inputs.contains(name); }

  /// An input with its leading dimensions of 1 dropped, down to `rank`. Anything else is refused.
  Shape shape(const std::string& name, std::size_t rank) const;
  std::vector<float> floats(const std::string& name, std::size_t rank) const;
  std::vector<TokenId> ids(const std::string& name, std::size_t rank) const;
};

/// Ids as an I64 output.
StoredTensor ids_tensor(Shape shape, const std::vector<TokenId>& ids);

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
double peak_bytes();

/// The bytes that a bound tensor takes once loaded as a matrix in `format`.
double loaded_bytes(const BindReport::Binding& binding, WeightFormat format);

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

const Family& family_of(const Common& common, const std::filesystem::path& folder);

}  // namespace lamina::cli
