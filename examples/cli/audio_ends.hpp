#pragma once

#include <cstdint>
#include <string>

#include <unistd.h>

#include <lamina/audio/reader.hpp>
#include <lamina/audio/writer.hpp>
#ifdef LAMINA_WITH_FFMPEG
extern "C" {
#include <libavutil/log.h>
}

#include <lamina/ffmpeg/open.hpp>
#endif

#include "common.hpp"
#include "input.hpp"
#include "signals.hpp"

// Where audio is read and written: a file, or for "-" a standard stream.
namespace lamina::cli {

inline AudioReader open_audio_input(const std::string& name, Index rate) {
  const auto open = [rate](const auto& input) {
    const AudioOptions options{.allow_short = true, .notice = show_notice};
#ifdef LAMINA_WITH_FFMPEG
    av_log_set_level(AV_LOG_QUIET);  // It would print a file's tags as they are. Faults come as errors.
    return open_recording(input, rate, options);
#else
    return AudioReader(input, rate, options);
#endif
  };
  if (name != "-") return open(std::filesystem::path(name));
  refuse_terminal(STDIN_FILENO);
  return open(RawPcm{STDIN_FILENO, "standard input"});
}

inline AudioWriter open_audio_output(const std::string& name, Index rate) {
  if (name != "-") return {name, rate};
  return AudioWriter(RawPcm{STDOUT_FILENO, "standard output"});
}

/// Lets SIGINT and SIGTERM end the reading of an input.
inline StopRequest stop_request_for(const std::string& input) {
  return StopRequest(input == "-" && is_live(input) ? StopRequest::On::live_input : StopRequest::On::recording);
}

/// Call it once the result is kept. A signal is how a live input ends, but it leaves a file unfinished.
inline void end_if_interrupted(const std::string& input) {
  if (!StopRequest::made() || is_live(input)) return;
  show_notice(input_name(input) + ": interrupted; the result is of the audio so far");
  StopRequest::end_program();
}

/// Shows how much of an input has been read, if its length is known.
inline void show_progress(const ProgressCallback& bar, const AudioReader& input) {
  const auto total = static_cast<std::uint64_t>(input.length().value_or(0));
  if (total > 0) bar({input.name(), static_cast<std::uint64_t>(input.position()), total});
}

}  // namespace lamina::cli
