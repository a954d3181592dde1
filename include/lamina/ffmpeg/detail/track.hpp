#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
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
    if (guess.is("flv")) av_opt_set(format.priv_data, "flv_full_metadata", "1", 0);
    if (!described) avformat_find_stream_info(&format, nullptr);
    const std::span<AVStream* const> streams = demuxer_.streams();
    known_streams_ = std::ssize(streams);
    if (choices() == 0) input.fail("not audio: this ", format.iformat->name, " file has no audio track");
    // A track whose rate shows only in its packets, as an MP3's does, is never called the best.
    const int best = av_find_best_stream(&format, AVMEDIA_TYPE_AUDIO, -1, -1, nullptr, 0);
    stream_ = best >= 0 ? streams[best] : *std::ranges::find_if(streams, is_audio);
    if (guess.is("avi")) {  // Its demuxer shrinks the duration to fit a cut file.
      constexpr std::int64_t placeholder = 1 << 30;
      const std::int64_t count = stream_->nb_frames;
      if (count > 0 && count != placeholder) stated_seconds_ = seconds_in(count, *stream_);
    } else if (described && stream_->duration > 0) {
      stated_seconds_ = seconds_in(stream_->duration, *stream_);
    } else if (guess.is("caf") && stream_->nb_frames > 0) {  // Its demuxer counts samples there.
      stated_seconds_ = seconds_in(stream_->nb_frames, *stream_);
    } else if ((described || flv_states_length()) && format.duration > 0) {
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

  /// Whether the input ended where its format has a mark for that.
  bool lacks_end_mark() const {
    if (ogg()) return !ogg()->complete();
    if (!guess_.is("voc") || !input_.size()) return false;
    const std::string rest = input_.bytes_at(packets_end_, 5);  // A zero, unless another block's header starts.
    return rest.size() < 5 && !rest.starts_with('\0');
  }

  /// Whether the demuxer has passed over another file. FLV's skips megabytes of one and may then go on.
  bool another_file_follows() {
    return !ogg() && demuxer_.file_starts_from(guess_.is("flv") ? 1 : std::max<Index>(packets_end_, 1));
  }

  /// Whether the packets end before the stated length, which is rough in most formats. The audio has been decoded up
  /// to `decoded_until` seconds. No roughness is allowed for if the last packet was `faulty`.
  bool falls_short(double decoded_until, bool faulty) const {
    if (guess_.is("mov")) {  // An edit list changes the length, but the index has every packet.
      const AVIndexEntry* last = avformat_index_get_entry(stream_, avformat_index_get_entries_count(stream_) - 1);
      return last != nullptr && last->pos > *input_.size() - last->size;
    }
    if (stated_bytes() && stated_bytes() <= input_.size().value_or(input_.position())) return false;
    const bool precise = faulty || stated_bytes() || guess_.is("mp3") || (guess_.is("matroska") && known_streams_ == 1);
    const double delay = stream_->codecpar->initial_padding / std::max<double>(stream_->codecpar->sample_rate, 1);
    const double rounding = 0.01 + (guess_.is("avi") ? seconds_in(2) : 0);  // AVI counts short packets as whole.
    return std::max(reached_, decoded_until) + (precise ? rounding + delay : 0.5) < *stated_seconds_;
  }

 private:
  static bool is_audio(const AVStream* stream) { return stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO; }

  static double seconds_in(std::int64_t ticks, const AVStream& stream) {
    return static_cast<double>(ticks) * av_q2d(stream.time_base);
  }

  /// An FLV's length comes in its first packet. A writer that cannot seek leaves a guess there, and a size of 0.
  bool flv_states_length() const {
    return guess_.is("flv") && demuxer_.format().duration_estimation_method == AVFMT_DURATION_FROM_STREAM &&
           stated_bytes() != 0;
  }

  /// The size that the header gives. It tells a cut from a length that counts what is never read, such as a late start.
  std::optional<Index> stated_bytes() const {
    if (const std::string start = guess_.is("avi") ? input_.bytes_at(0, 8) : ""; start.size() == 8) {
      const Index size = Index{AV_RL32(&start[4])} + 8;
      if (size >= input_.size().value_or(input_.position()))
        return size;  // Or it is that of a large file's first part.
    }
    const AVDictionaryEntry* size = av_dict_get(demuxer_.format().metadata, "filesize", nullptr, 0);
    if (!guess_.is("flv") || size == nullptr) return std::nullopt;
    return std::strtoll(size->value, nullptr, 10);
  }

  /// Notes how far `packet` reaches, and tells whether it is for the decoder.
  bool accept(AVPacket& packet) {
    const AVStream* stream = demuxer_.streams()[packet.stream_index];
    if (packet.pts != AV_NOPTS_VALUE) {
      const double start = seconds_in(packet.pts, *stream);
      reached_ = std::max(reached_, start + seconds_in(packet.duration, *stream));
      // A picture with no duration lasts as long as the one before, which in a slide show is long.
      if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO && packet.duration == 0) {
        reached_ = std::max(reached_, 2 * start - std::exchange(last_picture_, start).value_or(start));
      }
    }
    if (packet.pos >= 0) {  // The packets of one Matroska block have the same position.
      packets_end_ = (packet.pos == std::exchange(packet_start_, packet.pos) ? packets_end_ : packet.pos) + packet.size;
    } else if (packet_start_ < 0) {  // Some demuxers give no positions.
      packets_end_ = avio_tell(demuxer_.format().pb);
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
  std::optional<double> last_picture_;
  Index packet_start_ = -1;
  Index packets_end_ = 0;
  Index tag_left_ = 0;
  bool cut_ = false;
};

}  // namespace lamina::detail
