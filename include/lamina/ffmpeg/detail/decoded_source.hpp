#pragma once

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/audio/detail/source.hpp>
#include <lamina/ffmpeg/detail/frame_samples.hpp>
#include <lamina/ffmpeg/detail/track.hpp>

namespace lamina::detail {

/// One audio track, decoded by FFmpeg.
class DecodedSource : public AudioSource {
 public:
  DecodedSource(std::shared_ptr<ByteInput> bytes, Guess guess, const AudioOptions& options)
      : AudioSource(std::move(bytes), options), guess_(guess), track_(input(), guess) {
    if (track_.choices() > 1) notify("it has ", track_.choices(), " audio tracks; reading track ", track_.number());
    open_decoder();
    if (!decode()) fail("the audio is empty");  // Only a frame tells the rate for sure.
    unread_ = true;
    if (track_.stated_seconds()) length = stated_frames();
  }

  std::span<const float> next(std::size_t /*wanted*/) override {
    if (!std::exchange(unread_, false) && !decode()) return {};
    return samples_;
  }

 private:
  Index stated_frames() const {
    return std::llround(std::clamp(*track_.stated_seconds(), 0.0, 1e8) * static_cast<double>(rate));
  }

  [[noreturn]] void fail_damaged(const std::string& reason) const {
    if (track_.ogg() && track_.ogg()->chained()) fail_joined();
    fail("damaged after ", position_, " samples: ", reason);
  }

  void open_decoder() {
    AVCodecParameters& stored = *track_.stream().codecpar;
    const AVCodec* codec = avcodec_find_decoder(stored.codec_id);
    if (codec == nullptr) fail("this FFmpeg has no decoder for the audio's codec: ", avcodec_get_name(stored.codec_id));
    decoder_.reset(av_allocated(avcodec_alloc_context3(codec)));
    int status = avcodec_parameters_to_context(decoder_.get(), &stored);
    decoder_->pkt_timebase = track_.stream().time_base;
    decoder_->max_samples = 1 << 24;
    // Decoders hide damage unless asked. Some MP3 encoders write wrong checksums.
    decoder_->err_recognition = AV_EF_EXPLODE | (stored.codec_id == AV_CODEC_ID_MP3 ? 0 : AV_EF_CRCCHECK);
    if (status >= 0) status = avcodec_open2(decoder_.get(), codec, nullptr);
    if (status < 0) fail("cannot decode its ", avcodec_get_name(stored.codec_id), " audio: ", av_message(status));
  }

  /// Fills `samples_`. False at the end.
  bool decode() {
    for (;;) {
      const int status = avcodec_receive_frame(decoder_.get(), frame_.get());
      if (status >= 0 && frame_->decode_error_flags != 0) {  // AC-3's decoder makes up a frame for a cut one.
        note_fault(AVERROR_INVALIDDATA);
        continue;
      }
      if (status >= 0 && frame_->nb_samples > 0) break;
      if (status < 0 && status != AVERROR(EAGAIN) && status != AVERROR_EOF) note_fault(status);
      if (status == AVERROR_EOF || (status < 0 && drained_)) {
        check_end();
        return false;
      }
      if (status == AVERROR(EAGAIN)) feed();
    }
    if (fault_ && !drained_) fail_damaged(*fault_);
    if (decoder_->sample_rate <= 0) fail_damaged("the audio has no sample rate");
    rate = decoder_->sample_rate;  // An MP3's first frame at a new rate still carries the old one.
    channels = frame_->ch_layout.nb_channels;
    interleave(*frame_, samples_);
    note_time();
    position_ += frame_->nb_samples;
    return true;
  }

  /// Gives the decoder the next packet, or the end.
  void feed() {
    // The demuxer counts padding by this rate, and keeps putting back the header's, though Opus decodes at 48 kHz.
    track_.stream().codecpar->sample_rate = decoder_->sample_rate;
    const AVPacket* packet = track_.next();
    drained_ = packet == nullptr;
    if (drained_ && track_.status() != AVERROR_EOF) {
      if (!input().ended() && input().position() != input().size() && !counted_all())
        fail_damaged(av_message(track_.status()));
      note_fault(track_.status());
    }
    if (const int status = avcodec_send_packet(decoder_.get(), packet); status < 0) note_fault(status);
  }

  /// Only what follows a fault tells damage from a cut, or from junk after the audio.
  void note_fault(int status) {
    if (!fault_) fault_ = "a packet cannot be decoded: " + av_message(status);
    ++faults_;
  }

  /// These demuxers skip damage, which then shows only as a jump in time. So does a pause in a recording.
  void note_time() {
    if (frame_->pts == AV_NOPTS_VALUE) return;
    const double start = track_.seconds_in(frame_->pts);
    const double gap = start - decoded_until_.value_or(start);
    if (gap > 0.001 && guess_.is("flac")) fail_damaged("a frame is missing");
    if (gap > 0.1 && guess_.is("asf,flv,matroska,mpeg,mpegts") && !std::exchange(told_of_gap_, true)) {
      notify(std::llround(std::min(gap, 1e8) * 1000), " ms of audio are missing after ", position_,
             " samples, from a pause or from damage");
    }
    decoded_until_ = start + frame_->nb_samples / static_cast<double>(rate);
  }

  /// Whether the stated length is a count of samples.
  bool counts_samples() const {
    const AVCodecDescriptor* codec = avcodec_descriptor_get(decoder_->codec_id);
    const bool padded = guess_.is("caf") && codec != nullptr && codec->id == AV_CODEC_ID_ALAC;
    return track_.stated_seconds() && codec != nullptr && (codec->props & AV_CODEC_PROP_LOSSLESS) != 0 &&
           av_cmp_q(track_.stream().time_base, {1, static_cast<int>(rate)}) == 0 && !guess_.is("mov") && !padded;
  }

  bool counted_all() const { return counts_samples() && position_ == stated_frames(); }

  void check_end() {
    // A WAV with no real size is read in packets of any size, so its last is always short.
    const bool excused = guess_.is("wav") && (!track_.stated_seconds() || position_ >= stated_frames());
    const bool cut = track_.ends_inside_packet() && !excused;
    if (position_ == 0) {
      if (fault_ || cut || track_.stated_seconds()) fail("damaged or cut off: no audio can be decoded");
      return;
    }
    if (track_.another_file_follows()) fail_joined();
    if (track_.lacks_end_mark()) return end_without_mark();
    if (track_.ogg()) {
      if (fault_) fail_damaged(*fault_);
      return;
    }
    if (counted_all()) return;  // Any fault came from a tag after the samples.
    if (track_.stated_seconds() &&
        (cut || (counts_samples() ? position_ < stated_frames()
                                  : track_.falls_short(decoded_until_.value_or(0), fault_.has_value())))) {
      return end_short(position_, std::max(position_ + 1, stated_frames()));
    }
    if (guess_.is("mp3")) {
      // Without a Xing header an MP3 is any run of frames, and one that was taken from a broadcast ends anywhere.
      if (cut) return notify("ends in the middle of a frame; read as far as it goes");
      if (fault_) notify("what follows its ", position_, " samples is not audio, and is left out");
      return;
    }
    if (fault_ && (track_.stated_seconds() || faults_ > 2)) fail_damaged(*fault_);  // Demuxer and decoder meet one cut.
    if (cut || fault_) end_inside("a packet");
  }

  Guess guess_;
  Track track_;
  AvOwned<AVCodecContext> decoder_;
  AvOwned<AVFrame> frame_{av_allocated(av_frame_alloc())};
  std::vector<float> samples_;
  Index position_ = 0;
  std::optional<double> decoded_until_;  // In seconds, by the track's clock.
  std::optional<std::string> fault_;
  Index faults_ = 0;
  bool unread_ = false;
  bool drained_ = false;
  bool told_of_gap_ = false;
};

}  // namespace lamina::detail
