#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <span>
#include <string>

#include <lamina/audio/detail/byte_input.hpp>
#include <lamina/audio/detail/file_starts.hpp>
#include <lamina/audio/detail/source.hpp>
#include <lamina/ffmpeg/detail/libav.hpp>
#include <lamina/ffmpeg/detail/ogg_pages.hpp>
#include <lamina/ffmpeg/detail/probe.hpp>

namespace lamina::detail {

/// libavformat on one ByteInput, with no way to open anything else.
class Demuxer {
 public:
  Demuxer(ByteInput& input, Guess guess) : input_(input), hides_size_(guess.is("asf")) {
    if (guess.is("concat,dash,hls,imf,sdp")) {
      input.fail("this is a playlist, whose entries are never opened; give an audio file");
    }
    if (guess.is("mov") && holds_second_movie()) input.fail(joined_streams);
    if (guess.is("ogg")) ogg_.emplace();
    input.keep(false);
    input.seek(0);

    constexpr int buffer_size = 1 << 15;
    auto* buffer = static_cast<unsigned char*>(av_allocated(av_malloc(buffer_size)));
    io_.reset(avio_alloc_context(buffer, buffer_size, 0, this, read, nullptr, seek));
    if (!io_) av_free(buffer);
    av_allocated(io_.get())->seekable = input.size() ? AVIO_SEEKABLE_NORMAL : 0;

    AvOwned<AVFormatContext> closed(av_allocated(avformat_alloc_context()));
    closed->pb = io_.get();
    closed->flags |= AVFMT_FLAG_CUSTOM_IO;
    closed->io_open = [](AVFormatContext*, AVIOContext**, const char*, int, AVDictionary**) { return AVERROR(EPERM); };
    closed->protocol_whitelist = av_allocated(av_strdup("none"));  // For the demuxers that go round io_open.
    AVFormatContext* opened = closed.release();                    // A failure frees it.
    const int status = avformat_open_input(&opened, "", guess.format, nullptr);
    format_.reset(opened);
    if (status < 0 && guess.is("mov") && input.ended()) {
      input.fail("damaged or cut off: its index cannot be read, as in a recording that was not finished");
    }
    if (status < 0)
      input.fail("damaged or cut off: its ", guess.format->name, " header cannot be read: ", av_message(status));
  }

  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;

  AVFormatContext& format() const { return *format_; }
  std::span<AVStream* const> streams() const { return {format_->streams, format_->nb_streams}; }
  const std::optional<OggPages>& ogg() const { return ogg_; }
  /// Reads past the demuxer, so it is for the end.
  bool file_starts_from(Index offset) { return starts_.any_from(offset, input_); }

 private:
  /// FFmpeg reads the first of two joined MP4 files, and says nothing. A box starts with its size and its type.
  bool holds_second_movie() {
    Index movies = 0;
    for (Index offset = 0, size = 8; size >= 8; offset += size) {
      const std::string box = input_.bytes_at(offset, 8);
      if (box.size() < 8) break;
      size = 0;
      for (const char byte : box.substr(0, 4)) size = size << 8 | static_cast<std::uint8_t>(byte);
      if (box.ends_with("ftyp")) ++movies;
    }
    return movies > 1;
  }

  static int read(void* opaque, std::uint8_t* buffer, int size) noexcept {
    Demuxer& self = *static_cast<Demuxer*>(opaque);
    char* bytes = reinterpret_cast<char*>(buffer);
    const Index offset = self.input_.position();
    const std::size_t count = self.input_.read_some({bytes, static_cast<std::size_t>(size)});
    if (self.ogg_) self.ogg_->see(offset, {bytes, count});
    self.starts_.see(offset, {bytes, count});
    return count == 0 ? AVERROR_EOF : static_cast<int>(count);
  }

  static std::int64_t seek(void* opaque, std::int64_t offset, int whence) {
    const Demuxer& self = *static_cast<Demuxer*>(opaque);
    ByteInput& input = self.input_;
    // At an error, an MP3's Xing header is ignored.
    if (whence == AVSEEK_SIZE) return self.hides_size_ ? 0 : input.size().value_or(0);
    if (!input.size() || whence != SEEK_SET || offset < 0) return AVERROR(EINVAL);
    input.seek(offset);
    return offset;
  }

  ByteInput& input_;
  bool hides_size_;  // The ASF demuxer drops the stated length of a file that is smaller than it should be.
  std::optional<OggPages> ogg_;
  FileStarts starts_;
  AvOwned<AVIOContext> io_;
  AvOwned<AVFormatContext> format_;
};

}  // namespace lamina::detail
