#pragma once

#include <filesystem>

#include <lamina/audio/reader.hpp>

namespace lamina {

/// Reads the audio of any file or pipe that FFmpeg or libsndfile decodes. Nothing else is opened: `path` is never a
/// URL, and a playlist is a FileError. FFmpeg logs to standard error unless the program calls av_log_set_level().
AudioReader open_recording(const std::filesystem::path& path, Index rate, const AudioOptions& options = {});

/// Reads raw samples at `rate`, unless FFmpeg's probe is sure of a container. It waits for the first bytes, and then
/// for 40 ms at most. It reads that very descriptor, so a dup2() over it ends the input.
AudioReader open_recording(RawPcm input, Index rate, const AudioOptions& options = {});

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/ffmpeg/open.ipp>
#endif
