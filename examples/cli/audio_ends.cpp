#include <cstdint>
#include <filesystem>

#include <unistd.h>

#ifdef LAMINA_WITH_FFMPEG
extern "C" {
#include <libavutil/log.h>
}

#include <lamina/ffmpeg/open.hpp>
#endif

#include "audio_ends.hpp"
#include "console.hpp"
#include "input.hpp"
#include "late_ffmpeg.hpp"

namespace lamina::cli {
namespace {

AudioReader open_reader(const auto& input, Index rate, const NoticeCallback& notice) {
  const AudioOptions options{.allow_short = true, .notice = notice};
#ifdef LAMINA_WITH_LATE_FFMPEG
  load_ffmpeg();
#endif
#ifdef LAMINA_WITH_FFMPEG
  av_log_set_level(AV_LOG_QUIET);  // It would print a file's tags as they are. Faults come as errors.
  return open_recording(input, rate, options);
#else
  return AudioReader(input, rate, options);
#endif
}

}  // namespace

AudioReader open_audio_input(const std::string& name, Index rate) {
  if (name != "-") return open_reader(std::filesystem::path(name), rate, show_notice);
  refuse_terminal_input();
  return open_reader(RawPcm{STDIN_FILENO, "standard input"}, rate, show_notice);
}

AudioWriter open_audio_output(const std::string& name, Index rate) {
  if (name != "-") return {name, rate};
  return AudioWriter(RawPcm{STDOUT_FILENO, "standard output"});
}

bool is_recording(const std::string& name) {
  try {
    return !open_reader(std::filesystem::path(name), 16000, {}).read_at_most(1).empty();
  } catch (const FileError&) {
    return false;
  }
}

StopRequest stop_request_for(const std::string& input) {
  return StopRequest(StopRequest::On::recording, is_live(input) ? input_path(input) : "");
}

void end_if_interrupted(const std::string& input, bool more_inputs) {
  if (!StopRequest::made() || (is_live(input) && !more_inputs)) return;
  show_notice(input_name(input) + ": interrupted; the result is of the audio so far");
  StopRequest::end_program();
}

void show_progress(const ProgressCallback& bar, const AudioReader& input) {
  const auto total = static_cast<std::uint64_t>(input.length().value_or(0));
  if (total > 0) bar({input.name(), static_cast<std::uint64_t>(input.position()), total});
}

}  // namespace lamina::cli
