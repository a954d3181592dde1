#pragma once

#include <string>

#include <lamina/core/error.hpp>
#include <lamina/core/progress.hpp>

namespace lamina::hub {

/// The hub cannot be reached, refuses the request, lacks a file or sends a damaged one.
class HubError : public Error {
 public:
  using Error::Error;
};

/// Which of a repository's files are wanted.
enum class Files {
  model,      ///< Configs, tokenizer files and safetensors weights.
  tokenizer,  ///< What a tokenizer reads, and no weights.
  adapter,    ///< A PEFT adapter's config and weights.
};

/// What resolve() fetches.
struct Options {
  Files files = Files::model;     ///< Other files are left on the hub.
  std::string revision = "main";  ///< A branch, a tag or a full commit hash.
  ProgressCallback progress;      ///< Told about each file that is downloaded.
};

}  // namespace lamina::hub
