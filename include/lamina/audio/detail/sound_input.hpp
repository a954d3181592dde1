#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>

#include <sndfile.h>

#include <lamina/audio/detail/byte_input.hpp>
#include <lamina/audio/detail/sound_file.hpp>

namespace lamina::detail {

/// A ByteInput as libsndfile sees it. It must outlive the files that it opens.
class SoundInput {
 public:
  explicit SoundInput(ByteInput& input) : input_(input), direct_(!input.size() && !input.keeps()) {}

  /// Whether libsndfile reads the descriptor itself, which it does for a pipe that nothing else has read from.
  bool direct() const { return direct_; }

  /// Opens what starts at the byte `start`. Null on a failure.
  SoundFile open(SF_INFO& info, Index start = 0) {
    if (direct_) return open_sound_file(input_.descriptor(), SFM_READ, info);
    start_ = start;
    input_.seek(start);
    SF_VIRTUAL_IO calls{length, seek, read, nullptr, tell};
    return SoundFile(sf_open_virtual(&calls, SFM_READ, &info, this));
  }

  /// From a file's size libsndfile guesses an MP3's length, and stops there. Without one, it takes the length from a
  /// Xing header or reads to the end.
  void hide_end() { end_hidden_ = true; }

 private:
  static constexpr Index endless = Index{1} << 60;

  static SoundInput& of(void* self) { return *static_cast<SoundInput*>(self); }

  static sf_count_t length(void* self) { return of(self).input_.size().value_or(endless) - of(self).start_; }

  static sf_count_t tell(void* self) { return of(self).input_.position() - of(self).start_; }

  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    if (whence == SEEK_END && (of(self).end_hidden_ || !of(self).input_.size())) return -1;
    const Index base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tell(self) : length(self);
    if (offset < -base || offset > 2 * endless - base) return -1;
    of(self).input_.seek(of(self).start_ + base + offset);
    return base + offset;
  }

  static sf_count_t read(void* bytes, sf_count_t count, void* self) {
    if (count <= 0) return 0;
    SoundInput& view = of(self);
    const std::size_t filled = view.input_.read({static_cast<char*>(bytes), static_cast<std::size_t>(count)});
    // Some of libsndfile's parsers read on until they stand at the end, which a pipe's made-up length never allows.
    view.empty_reads_ = filled == 0 ? view.empty_reads_ + 1 : 0;
    if (view.empty_reads_ > 100 && !view.input_.size()) view.input_.seek(endless);
    return static_cast<sf_count_t>(filled);
  }

  ByteInput& input_;
  bool direct_;
  Index start_ = 0;
  Index empty_reads_ = 0;
  bool end_hidden_ = false;
};

}  // namespace lamina::detail
