#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include <lamina/core/error.hpp>
#include <lamina/core/notice.hpp>
#include <lamina/core/progress.hpp>

namespace lamina::hub {

/// The hub cannot be reached, refuses the request, lacks a file or sends a damaged one.
class HubError : public Error {
 public:
  using Error::Error;
};

/// Which of a repository's files are wanted.
enum class Files {
  model,      ///< Configs, tokenizer files, weights and any adapter; or an adapter alone.
  tokenizer,  ///< What a tokenizer or a chat template reads, and no weights.
  adapter,    ///< A PEFT adapter, with the configs and tokenizer files beside it.
};

/// What resolve() fetches.
struct Options {
  Files files = Files::model;     ///< Other files are left on the hub.
  std::string revision = "main";  ///< A branch, a tag or a full commit hash.
  ProgressCallback progress;      ///< Told about each file that is downloaded.
  NoticeCallback notice;          ///< Told of a wait for the hub's rate limit, and of doubts about the cache.
  /// For Files::model: gets the folder once its configs are there, and throws to refuse the model before the rest is
  /// downloaded. It is not called for a local folder, a whole snapshot, or a repository that holds only an adapter.
  std::function<void(const std::filesystem::path& folder)> check;
};

}  // namespace lamina::hub
