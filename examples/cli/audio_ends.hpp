#pragma once

#include <cstdint>
#include <string>

#include <unistd.h>

#include <lamina/audio/reader.hpp>
#include <lamina/audio/writer.hpp>

#include "common.hpp"

// Where audio is read and written: a file, or for "-" a standard stream.
namespace lamina::cli {

inline void refuse_terminal(int descriptor) {
  if (::isatty(descriptor) != 0) throw UsageError("- stands for binary data in a pipe, and this is a terminal");
}

inline AudioReader open_audio_input(const std::string& name, Index rate) {
  if (name != "-") return {name, rate};
  refuse_terminal(STDIN_FILENO);
  return {RawPcm{STDIN_FILENO, "standard input"}, rate};
}

inline AudioWriter open_audio_output(const std::string& name, Index rate) {
  if (name != "-") return {name, rate};
  refuse_terminal(STDOUT_FILENO);
  return AudioWriter(RawPcm{STDOUT_FILENO, "standard output"});
}

/// Shows how much of an input has been read, if its length is known.
inline void show_progress(const ProgressCallback& bar, const AudioReader& input) {
  const auto total = static_cast<std::uint64_t>(input.length().value_or(0));
  if (total > 0) bar({input.name(), static_cast<std::uint64_t>(input.position()), total});
}

}  // namespace lamina::cli
