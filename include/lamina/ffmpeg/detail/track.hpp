#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <lamina/audio/detail/tags.hpp>
#include <lamina/ffmpeg/detail/demuxer.hpp>

namespace lamina::detail {

/// The packets of an input's best audio track, and the signs of a cut, which most demuxers take for the end.
class Track {
 public:
  Track(ByteInput& input, Guess guess) : input_(input), guess_(guess), demuxer_(input, guess) {
    AVFormatContext& format = demuxer_.format();
    // Most headers describe their tracks. Reading ahead would delay live input, and would guess a length.
    const bool described = (format.ctx_flags & AVFMTCTX_NOHEADER) == 0;
    if (!described) avformat_find_stream_info(&format, nullptr);
    const std::span<AVStream* const> streams = demuxer_.streams();
    known_streams_ = std::ssize(streams);
    if (choices() == 0) input.fail("not audio: this ", format.iformat->name, " file has no audio track");
    // A track whose rate shows only in its packets, as an MP3's does, is never called the best.
    const int best = av_find_best_stream(&format, AVMEDIA_TYPE_AUDIO, -1, -1, nullptr, 0);
    stream_ = best >= 0 ? streams[best] : *std::ranges::find_if(streams, is_audio);
    if (described && stream_->duration > 0) {
      stated_seconds_ = seconds_in(stream_->duration, *stream_);
    } else if (guess.is("caf") && stream_->nb_frames > 0) {  // Its demuxer counts samples there.
      stated_seconds_ = seconds_in(stream_->nb_frames, *stream_);
    } else if (described && format.duration > 0) {
      stated_seconds_ = static_cast<double>(format.duration) / AV_TIME_BASE;
    }
  }

  AVStream& stream() const { return *stream_; }
  Index choices() const { return std::ranges::count_if(demuxer_.streams(), is_audio); }
  /// Among the audio tracks, from 1.
  Index number() const { return std::ranges::count_if(demuxer_.streams().first(stream_->index + 1), is_audio); }
  std::optional<double> stated_seconds() const { return stated_seconds_; }
  const std::optional<OggPages>& ogg() const { return demuxer_.ogg(); }
  double seconds_in(std::int64_t ticks) const { return seconds_in(ticks, *stream_); }

  /// The next packet, valid until the next call; null at the end, or at a failure that status() then gives.
  const AVPacket* next() {
    for (;;) {
      av_packet_unref(packet_.get());
      status_ = av_read_frame(&demuxer_.format(), packet_.get());
      input_.check();
      if (ogg() && ogg()->damaged()) input_.fail("damaged: a page of the stream is missing or altered");
      if (status_ < 0 && status_ != AVERROR(EAGAIN)) return nullptr;
      if (status_ >= 0 && accept(*packet_)) break;
    }
    std::swap(packet_, given_);
    return given_.get();
  }

  int status() const { return status_; }

  /// Whether the input ended inside a packet.
  bool ends_inside_packet() const {
    if (guess_.is("mp3")) return last_mp3_frame_is_cut();
    // Matroska's demuxer drops a part of a block. With no stated length, no index follows the last whole one.
    const Index block_overhead = given_->side_data_elems > 0 ? 32 : 12;
    if (guess_.is("matroska") && !stated_seconds_) return input_.position() - packets_end_ > block_overhead;
    const auto divides = [&](Index packet_size) { return input_.position() % packet_size == 0; };
    return cut_ || (guess_.is("mpegts") && !divides(188) && !divides(192) && !divides(204));
  }

  /// Whether the packets end before the stated length, which is rough in most formats. The audio has been decoded up
  /// to `decoded_until` seconds.
  bool falls_short(double decoded_until) const {
    if (guess_.is("mov")) {  // An edit list changes the length, but the index has every packet.
      const AVIndexEntry* last = avformat_index_get_entry(stream_, avformat_index_get_entries_count(stream_) - 1);
      return last != nullptr && last->pos > *input_.size() - last->size;
    }
    const bool precise = guess_.is("mp3") || (guess_.is("matroska") && known_streams_ == 1);
    const double delay = stream_->codecpar->initial_padding / std::max<double>(stream_->codecpar->sample_rate, 1);
    return std::max(reached_, decoded_until) + (precise ? 0.01 + delay : 0.5) < *stated_seconds_;
  }

 private:
  static bool is_audio(const AVStream* stream) { return stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO; }

  static double seconds_in(std::int64_t ticks, const AVStream& stream) {
    return static_cast<double>(ticks) * av_q2d(stream.time_base);
  }

  /// Notes how far `packet` reaches, and tells whether it is for the decoder.
  bool accept(AVPacket& packet) {
    const AVStream* stream = demuxer_.streams()[packet.stream_index];
    if (packet.pts != AV_NOPTS_VALUE) {
      reached_ = std::max(reached_, seconds_in(packet.pts, *stream) + seconds_in(packet.duration, *stream));
    }
    if (packet.pos >= 0) {  // The packets of one Matroska block have the same position.
      packets_end_ = (packet.pos == std::exchange(packet_start_, packet.pos) ? packets_end_ : packet.pos) + packet.size;
    }
    if (stream != stream_) {
      if (packet.stream_index >= known_streams_ && is_audio(stream)) {
        input_.fail("another audio track begins in the middle; convert each with ffmpeg -map");
      }
      return false;
    }
    if ((packet.flags & AV_PKT_FLAG_CORRUPT) != 0) {
      if (!input_.ended()) input_.fail("damaged: a packet is incomplete");
      cut_ = true;
    }
    if (guess_.is("mp3")) skip_tags(packet);
    return packet.size > 0;
  }

  /// The tags between joined MP3 files come as the start of a packet, and may span several.
  void skip_tags(AVPacket& packet) {
    do {
      if (tag_left_ == 0)
        tag_left_ = tag_size({reinterpret_cast<char*>(packet.data), static_cast<std::size_t>(packet.size)});
      if (tag_left_ == 0) return;
      const int skipped = static_cast<int>(std::min<Index>(tag_left_, packet.size));
      packet.data += skipped;
      packet.size -= skipped;
      tag_left_ -= skipped;
    } while (packet.size > 0);
  }

  /// The MP3 decoder pads a frame that is cut short, but the parser holds one back.
  bool last_mp3_frame_is_cut() const {
    if (given_->size == 0 || given_->data[0] != 0xFF) return false;
    const AvOwned<AVCodecParserContext> parser(av_allocated(av_parser_init(AV_CODEC_ID_MP3)));
    const AvOwned<AVCodecContext> codec(av_allocated(avcodec_alloc_context3(nullptr)));
    codec->codec_id = AV_CODEC_ID_MP3;
    std::uint8_t* frame = nullptr;
    int size = 0;
    av_parser_parse2(parser.get(), codec.get(), &frame, &size, given_->data, given_->size, 0, 0, 0);
    return size == 0;
  }

  ByteInput& input_;
  Guess guess_;
  Demuxer demuxer_;
  AVStream* stream_ = nullptr;
  Index known_streams_ = 0;
  std::optional<double> stated_seconds_;
  AvOwned<AVPacket> packet_{av_allocated(av_packet_alloc())};
  AvOwned<AVPacket> given_{av_allocated(av_packet_alloc())};
  int status_ = 0;
  double reached_ = 0;  // The latest time in any track, in seconds.
  Index packet_start_ = -1;
  Index packets_end_ = 0;
  Index tag_left_ = 0;
  bool cut_ = false;
};

}  // namespace lamina::detail
