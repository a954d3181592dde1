#pragma once

#include <string>

#include <lamina/audio/reader.hpp>
#include <lamina/audio/writer.hpp>
#include <lamina/core/progress.hpp>

#include "signals.hpp"

// Where audio is read and written: a file, or for "-" a standard stream.
namespace lamina::cli {

AudioReader open_audio_input(const std::string& name, Index rate);

AudioWriter open_audio_output(const std::string& name, Index rate);

/// Whether a regular file's content is audio, whatever its name.
bool is_recording(const std::string& name);

/// Lets SIGINT and SIGTERM end the reading of an input.
StopRequest stop_request_for(const std::string& input);

/// Call it once the result is kept. A signal is how a live input ends, but it leaves a file or later inputs unheard.
void end_if_interrupted(const std::string& input, bool more_inputs = false);

/// Shows how much of an input has been read, if its length is known.
void show_progress(const ProgressCallback& bar, const AudioReader& input);

}  // namespace lamina::cli
