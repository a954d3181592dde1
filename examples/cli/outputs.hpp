#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lamina::cli {

/// A path for an output's name, in which "-" is standard output.
std::filesystem::path output_path(const std::string& name);

/// Whether an output is standard output, by any of its names.
bool is_standard_output(const std::string& name);

/// The files that a command is to write. Each call throws a UsageError if writing one would destroy something else.
class OutputNames {
 public:
  enum class Content { audio, tensors };

  /// An empty name is no output.
  void add(const std::string& name, Content content);

  /// "-" is standard input.
  void spare_input(const std::string& name) const;

  /// Audio, codes, traces and the outputs of `forward` may lie in a model's folder, and be replaced there.
  void spare_model(const std::filesystem::path& folder) const;

 private:
  std::vector<std::string> names_;
};

}  // namespace lamina::cli
