#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/pipelines/family.hpp>
#include <lamina/pipelines/locate.hpp>
#include <lamina/pipelines/options.hpp>

#include "command.hpp"
#include "console.hpp"
#include "outputs.hpp"

namespace lamina::cli {

using Fetch = hub::Files;

/// Throws for a folder whose configs show that it is of no use.
using FolderCheck = std::function<void(const std::filesystem::path& folder)>;

/// MODEL and its revision, for every command that takes one.
struct ModelArgument {
  std::string model;
  std::string revision;

  void declare(Flags& flags, const std::string& help);

  /// The one way from MODEL to a folder. A hub name is downloaded if need be, its weights only once `check` has passed.
  std::filesystem::path folder(Fetch what, const FolderCheck& check = {}) const;
};

/// The arguments of every command that loads a model.
struct Common : ModelArgument {
  std::string backend = "cpu";
  std::string precision = "fast";
  std::string cache = "floats";
  std::string weights = "stored";
  std::vector<std::string> weight_rules;
  std::string adapter;
  std::optional<Index> threads;
  std::optional<Index> seed;
  std::optional<Index> context;
  OutputNames outputs;  ///< What the command is to write, which locate_model() keeps off the model's files.

  void declare(Flags& flags);

  /// Only those that bear on the weights, for a command that runs no model.
  void declare_loading(Flags& flags);

  /// MODEL's folder, or an adapter's base, and the options, for the pipeline or the tools whose `check` this is.
  LocatedModel locate_model(void (*check)(const Families&, const std::filesystem::path&)) const;

  /// Fetches the adapter if need be. Progress and notices go to standard error, and hub names are downloaded.
  PipelineOptions pipeline_options() const;

  /// Every family of the program, on the chosen backend.
  Families families() const;

  /// The seed given, or else a fresh one.
  std::uint64_t seed_or_fresh() const;
};

/// For names other than MODEL: a local path as it is, or the folder of a hub name, which is downloaded if need be.
/// An empty `revision` is the main branch.
std::filesystem::path resolve(const std::string& folder_or_name, Fetch what, const FolderCheck& check = {},
                              const std::string& revision = "");

/// A link to nothing counts, so that opening it names the real fault.
bool is_present(const std::filesystem::path& path);

/// Offers a group's families on a backend. For the initialiser of a constant at namespace scope.
bool add_families(const char* backend, Families (*make)()) noexcept;

}  // namespace lamina::cli
