#pragma once

#include <array>
#include <memory>
#include <string>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/crc.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/opt.h>
}

#include <lamina/core/error.hpp>

// NOLINTNEXTLINE(misc-redundant-expression): the sides are equal with that very version.
static_assert(LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(59, 37, 100), "lamina::ffmpeg needs FFmpeg 5.1 or later");

namespace lamina::detail {

struct FreeAv {
  void operator()(AVFormatContext* format) const { avformat_close_input(&format); }
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVCodecParserContext* parser) const { av_parser_close(parser); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVIOContext* io) const {
    av_freep(static_cast<void*>(&io->buffer));
    avio_context_free(&io);
  }
};

template <class T>
using AvOwned = std::unique_ptr<T, FreeAv>;

template <class T>
T* av_allocated(T* made) {
  if (made == nullptr) throw ResourceError("FFmpeg is out of memory");
  return made;
}

inline std::string av_message(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(status, text.data(), text.size());
  return text.data();
}

}  // namespace lamina::detail
