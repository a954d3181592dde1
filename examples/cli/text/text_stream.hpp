#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include <lamina/generate/generate.hpp>

#include "common.hpp"

namespace lamina::cli {

/// A loaded text model with one stream, on any backend.
class TextStream {
 public:
  virtual ~TextStream() = default;

  /// Continues `prompt`, which is the whole sequence; the part that the stream has already seen is not run again.
  virtual Generation complete(std::span<const TokenId> prompt, const GenerateOptions& options,
                              const TokenCallback& on_token) = 0;
};

using OpenTextStream = std::unique_ptr<TextStream> (*)(const Common&, const std::filesystem::path& folder);

}  // namespace lamina::cli
