#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace lamina {

/// How far a long job has come, in bytes.
struct Progress {
  std::string_view item;  ///< The file or key in hand.
  std::uint64_t done = 0;
  std::uint64_t total = 0;  ///< 0 if unknown.
};

/// Called on the thread that started the job. An exception thrown from it cancels the job.
using ProgressCallback = std::function<void(const Progress&)>;

}  // namespace lamina
