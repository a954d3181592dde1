#pragma once

#include <memory>

#include <fcntl.h>
#include <sndfile.h>

namespace lamina::detail {

struct CloseSoundFile {
  void operator()(SNDFILE* file) const { sf_close(file); }
};

using SoundFile = std::unique_ptr<SNDFILE, CloseSoundFile>;

/// Null on a failure. libsndfile then closes the descriptor, whatever it is told, so it gets a copy of its own.
inline SoundFile open_sound_file(int descriptor, int mode, SF_INFO& info) {
  return SoundFile(sf_open_fd(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0), mode, &info, SF_TRUE));
}

}  // namespace lamina::detail
