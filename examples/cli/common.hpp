#pragma once

#include <filesystem>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/load_options.hpp>
#include <lamina/core/backend.hpp>
#include <lamina/core/error.hpp>
#include <lamina/pipelines/family.hpp>
#include <lamina/pipelines/options.hpp>

#include "command.hpp"

namespace lamina::cli {

/// The arguments of every command that loads a model.
struct Common {
  std::string model;
  std::string backend = "cpu";
  std::string precision = "fast";
  std::string weights = "stored";
  std::vector<std::string> weight_rules;
  std::string adapter;
  std::optional<Index> threads;
  std::optional<Index> seed;
  std::optional<Index> context;

  void declare(Flags& flags);

  ContextOptions context_options() const;

  /// Fetches the adapter if need be, and shows a progress bar.
  LoadOptions load_options() const;

  /// Those two and --context. Notices go to standard error, and names that a config gives are downloaded.
  PipelineOptions pipeline_options() const;

  /// Every family of the program, on the chosen backend.
  lamina::Families families() const;

  /// The positions that a state should hold.
  Index capacity(Index model_limit) const;

  /// The seed given, or else a fresh one.
  std::uint64_t seed_or_fresh() const;
};

/// A UsageError if an output would replace another file of the same command.
void refuse_same_file(const std::string& kept, const std::string& written);

using Fetch = hub::Files;

/// A local path as it is, or the folder of a hub name, which is downloaded if need be.
std::filesystem::path resolve(const std::string& folder_or_name, Fetch what = Fetch::model);

/// Draws on standard error once a job has taken a moment: a bar on a terminal, and else a line now and then.
ProgressCallback progress_bar(const std::string& verb);

/// Writes to standard output at once, and throws if that fails.
void print(std::string_view text);

/// Writes a line to standard error.
void note(std::string_view line);

/// An error's message, with the flag that would mend it if there is one.
std::string explain(const std::exception& error);

std::string read_standard_input();

/// With `digits` decimals.
std::string fixed(double value, int digits);

/// Strings and whole numbers, joined. A path would get quotes, so pass its string().
std::string concat(const auto&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// A link to nothing counts, so that opening it names the real fault.
bool is_present(const std::filesystem::path& path);

/// Offers a group's families on a backend. For the initialiser of a constant at namespace scope.
bool add_families(const char* backend, lamina::Families (*make)()) noexcept;

/// Registers an `Entry` that a models source provides for its backend.
template <class Entry>
bool provide(const char* backend, Entry entry) noexcept {
  return registry<Entry>().emplace(backend, std::move(entry)).second;
}

/// Throws unless the program has the chosen backend.
void check_backend(const Common& common);

/// The `Entry` of the chosen backend.
template <class Entry>
const Entry& provided(const Common& common) {
  check_backend(common);
  return registry<Entry>().at(common.backend);
}

}  // namespace lamina::cli
