#pragma once

namespace lamina::cli {

/// Comes before any call into FFmpeg, and throws a ResourceError if its libraries cannot be loaded.
void load_ffmpeg();

}  // namespace lamina::cli
