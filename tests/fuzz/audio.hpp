#pragma once

#include <array>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string_view>

#include <unistd.h>

#include <lamina/core/detail/output_file.hpp>
#include <lamina/ffmpeg/detail/libav.hpp>
#include <lamina/ffmpeg/open.hpp>

#include "../support/files.hpp"

namespace lamina::test {

/// The length of the input picks whether a short one is allowed. A few bytes can hold hours of silence.
inline void read_some_audio(std::string_view input, auto open) {
  av_log_set_level(AV_LOG_QUIET);
  open(AudioOptions{input.size() % 2 == 0, [](std::string_view) {}}).read_at_most(1 << 18);
}

inline std::filesystem::path audio_file_of(std::string_view input) {
  static const TempFolder folder;
  write_file(folder / "input", input);
  return folder / "input";
}

/// The input is a file for libsndfile.
inline void fuzz_audio_file(std::string_view input) {
  read_some_audio(input,
                  [&](const AudioOptions& options) { return AudioReader(audio_file_of(input), 16000, options); });
}

/// The input is a file for FFmpeg.
inline void fuzz_recording(std::string_view input) {
  read_some_audio(input,
                  [&](const AudioOptions& options) { return open_recording(audio_file_of(input), 16000, options); });
}

/// The input is raw samples or a container, on a pipe that holds it all.
inline void fuzz_audio_pipe(std::string_view input) {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) throw std::runtime_error("cannot make a pipe");
  const detail::FileDescriptor reading(ends[0]);
  detail::write_all(detail::FileDescriptor(ends[1]).get(), std::as_bytes(std::span(input.substr(0, 1 << 16))));
  read_some_audio(input,
                  [&](const AudioOptions& options) { return open_recording(RawPcm{reading.get()}, 16000, options); });
}

}  // namespace lamina::test
