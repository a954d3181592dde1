#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sndfile.h>

#include <lamina/audio/detail/file_starts.hpp>
#include <lamina/audio/detail/sound_input.hpp>
#include <lamina/audio/detail/source.hpp>
#include <lamina/audio/detail/tags.hpp>

namespace lamina::detail {

/// libsndfile cannot open the input, which another decoder still might.
class RefusedFormat : public FileError {
 public:
  using FileError::FileError;
};

/// Any file that libsndfile reads. Most of this finds the audio that libsndfile would leave out without a word.
class FileSource : public AudioSource {
 public:
  /// A caller that has a better decoder for MPEG audio turns `takes_mpeg` off, and gets a RefusedFormat.
  FileSource(std::shared_ptr<ByteInput> bytes, const AudioOptions& options, bool takes_mpeg = true)
      : AudioSource(std::move(bytes), options), sound_input_(input()) {
    open();
    if (!takes_mpeg && is_mpeg()) refuse("it holds MPEG audio");
    if (input().keeps() && !is_plain()) {  // The ADPCM decoders go on with silence past the end of a pipe.
      input().spool();
      open();
    }
    if (is_mpeg() && input().size()) {
      sound_input_.hide_end();
      open();
    }
    // libsndfile takes the headers of later blocks for samples. Some writers count a lone block a few bytes short.
    if (const auto size = voc_block_size(); size && *size + 64 < input().size())
      refuse("it is a VOC of several blocks");
    rate = info_.samplerate;
    channels = info_.channels;
    if (container() == SF_FORMAT_WAV || container() == SF_FORMAT_WAVEX) find_wav_samples();
    if (states_its_length()) length = info_.frames;
    promised_ = promised_frames();
    if (length && promised_ > *length) check_shortfall(*length, promised_);
    frames_.resize(block * channels);
  }

  std::span<const float> next(std::size_t wanted) override {
    wanted = std::min(wanted, input().size() ? block : std::clamp<std::size_t>(rate / 50, 1, block));
    if (length) wanted = std::min<std::size_t>(wanted, *length - position_);  // A tag may follow the samples.
    const Index count = broken_ ? 0 : sf_readf_float(file_.get(), frames_.data(), static_cast<Index>(wanted));
    input().check();
    if (!broken_ && sf_error(file_.get()) != SF_ERR_NO_ERROR) {
      // A decoder that fails on a file's last bytes has met a cut.
      broken_ = length && position_ + count < *length && input().position() == input().size();
      if (!broken_ && is_mpeg()) {
        fail("what follows sample ", position_ + count, " is damaged, cut off or not audio; ", how_to_convert);
      }
      if (!broken_) fail("damaged or cut off: ", sf_strerror(file_.get()), "; ", how_to_convert);
    }
    position_ += count;
    if (count == 0) check_end();
    return {frames_.data(), static_cast<std::size_t>(count * channels)};
  }

 private:
  static constexpr const char* how_to_convert = "convert it with ffmpeg -i FILE out.wav";

  int container() const { return info_.format & SF_FORMAT_TYPEMASK; }
  int encoding() const { return info_.format & SF_FORMAT_SUBMASK; }
  bool is_mpeg() const { return encoding() >= SF_FORMAT_MPEG_LAYER_I && encoding() <= SF_FORMAT_MPEG_LAYER_III; }

  /// Whether each sample stands alone, so that the bytes can be read without their header.
  bool is_plain() const {
    return encoding() <= SF_FORMAT_DOUBLE || encoding() == SF_FORMAT_ULAW || encoding() == SF_FORMAT_ALAW;
  }

  [[noreturn]] void refuse(const auto&... parts) const { input().fail<RefusedFormat>(parts..., "; ", how_to_convert); }

  void open() {
    file_.reset();
    info_ = {};
    file_ = sound_input_.open(info_, sound_input_.direct() ? 0 : past_tags(0));  // Or a tag shortens a WAV by its size.
    if (file_) return;
    if (input().size() == 0) fail("not audio: the file is empty");
    if (sf_error(nullptr) == SF_ERR_UNRECOGNISED_FORMAT) {
      refuse("not audio in a format that libsndfile reads",
             input().size() ? ": " + describe_content(input().bytes_at(0, 64)) : "");
    }
    if (input().size()) {  // A second WAV after the first is reported as a damaged header.
      const std::string start = input().bytes_at(0, 8);
      const Index size = chunk_size(start, input().size());
      if (start.starts_with("RIFF") && size > 0 && input().bytes_at(size, 4) == "RIFF") fail_joined();
    }
    refuse("in an encoding that libsndfile does not read", input().size() ? "" : " from a pipe",
           ", or else damaged or cut off (", sf_strerror(nullptr), ")");
  }

  /// What arecord, sox and ffmpeg write for a size when they cannot seek back: about 2^31 or 2^32.
  static bool is_placeholder(Index bytes) {
    return (bytes >= 0x7F000000 && bytes <= 0x80000100) || (bytes >= 0xFFFF0000 && bytes <= 0xFFFFFFFF);
  }

  /// The size of the RIFF chunk that `bytes` start with, or 0 if they are more likely samples.
  static Index chunk_size(std::string_view bytes, std::optional<Index> room) {
    const auto printable = [](char letter) { return letter >= ' ' && letter <= '~'; };
    if (bytes.size() < 8 || !std::ranges::all_of(bytes.substr(0, 4), printable)) return 0;
    std::uint32_t size = 0;
    std::memcpy(&size, &bytes[4], sizeof(size));
    return Index{size} + 8 <= room.value_or(1 << 24) ? Index{size} + size % 2 + 8 : 0;
  }

  std::optional<Index> bytes_after(Index offset) const {
    return input().size() ? std::optional(*input().size() - offset) : std::nullopt;
  }

  /// A WAV that was streamed has no real size, so what follows its header is read as raw samples.
  void find_wav_samples() {
    SF_CHUNK_INFO chunk{"data", 4, 0, nullptr};
    const SF_CHUNK_ITERATOR* found = sf_get_chunk_iterator(file_.get(), &chunk);
    if (found == nullptr || sf_get_chunk_size(found, &chunk) != SF_ERR_NO_ERROR) return;
    const Index start = input().position();
    if (info_.frames > 0 && chunk.datalen > 0 && !is_placeholder(chunk.datalen)) {
      if (is_plain()) wav_samples_ = {start, chunk.datalen};
      return;
    }
    if (info_.frames == 0 && !sound_input_.direct()) {
      const std::string following = input().bytes_at(start, 8);
      if (following.empty() || chunk_size(following, bytes_after(start)) > 0) return;
      if (!is_plain()) refuse("its header gives the compressed audio no size");
    }
    if (!is_plain()) return;
    const int order = (info_.format & SF_FORMAT_ENDMASK) == SF_ENDIAN_BIG ? SF_ENDIAN_BIG : SF_ENDIAN_LITTLE;
    file_.reset();
    info_ = {0, info_.samplerate, info_.channels, SF_FORMAT_RAW | order | encoding(), 0, 0};
    file_ = sound_input_.open(info_, start);
    if (!file_) refuse("its header gives the audio no size (", sf_strerror(nullptr), ")");
  }

  bool states_its_length() const {
    if (info_.frames == SF_COUNT_MAX) return false;
    if (input().size() || wav_samples_) return true;
    return container() != SF_FORMAT_RAW && info_.frames < 0x7F000000 / 8 / channels;  // More is a placeholder's.
  }

  std::string log() const {
    std::array<char, 16384> text{};
    sf_command(file_.get(), SFC_GET_LOG_INFO, text.data(), text.size());
    return text.data();
  }

  /// The bytes that the first block of a VOC says it has.
  std::optional<Index> voc_block_size() const {
    if (container() != SF_FORMAT_VOC) return std::nullopt;
    constexpr std::string_view label = "Extended II :";
    const std::string remarks = log();
    const std::size_t at = remarks.find(label);
    if (at == std::string::npos || remarks.find("SoX bug") != std::string::npos) return std::nullopt;
    return std::strtoll(&remarks[at + label.size()], nullptr, 10);
  }

  /// libsndfile gives the length of what is left of a cut-off file, and notes the loss only in its log.
  Index promised_frames() const {
    const auto scaled = [&](Index stated, Index present) {
      if (stated <= present || is_placeholder(stated)) return *length;
      const double frames =
          static_cast<double>(*length) * static_cast<double>(stated) / static_cast<double>(std::max<Index>(present, 1));
      return std::max<Index>(*length + 1, std::llround(std::min(frames, 1e15)));
    };
    if (!length || !input().size()) return length.value_or(0);
    if (wav_samples_) return scaled(wav_samples_->size, *input().size() - wav_samples_->start);  // Tags fill the log.
    if (const auto size = voc_block_size()) return scaled(*size, *input().size() - 30);          // Less the headers.
    std::istringstream lines(log());
    for (std::string line; std::getline(lines >> std::ws, line);) {
      constexpr std::string_view remark = "(should be ";
      const std::size_t at = line.find(remark);
      const auto starts = [&](const char* chunk) { return line.starts_with(chunk); };
      if (at == std::string::npos ||
          std::ranges::none_of(std::array{"data", "SSND", "Data Size", "riff", "Riff"}, starts)) {
        continue;
      }
      const Index frames = scaled(std::strtoll(&line[line.find(':') + 1], nullptr, 10),
                                  std::strtoll(&line[at + remark.size()], nullptr, 10));
      if (frames > *length) return frames;
    }
    return *length;
  }

  void check_end() {
    if (container() == SF_FORMAT_OGG) {
      const std::string remarks = log();
      if (remarks.find("reports a hole") != std::string::npos) fail("damaged: a page of the stream is missing");
      if (remarks.find("without an End-Of-Stream flag") != std::string::npos) return end_without_mark();
    }
    if (another_stream_follows()) fail_joined();
    if (!wav_samples_ && FileStarts().any_from(input().position(), input())) fail_joined();
    if (position_ < promised_) return end_short(position_, promised_);
    if (wav_samples_) check_after_wav();
  }

  Index past_tags(Index offset) const {
    while (const Index size = tag_size(input().bytes_at(offset, 16))) offset += size;
    return offset;
  }

  /// Some of the bytes that follow the audio. A pipe that stays open is not waited for.
  std::string read_rest() const {
    std::string rest(1 << 16, '\0');
    const bool more = input().size() || input().arrives_within(std::chrono::milliseconds(50));
    rest.resize(more ? input().read_some(rest) : 0);
    input().check();
    return rest;
  }

  /// libsndfile stops after the first of several files, and where an MP3's rate changes.
  bool another_stream_follows() const {
    using namespace std::string_view_literals;
    constexpr std::size_t none = std::string::npos;
    if (container() == SF_FORMAT_MPEG) {
      if (input().size()) input().seek(past_tags(input().position()));
      std::string bytes = read_rest();
      bytes.resize(std::min(bytes.size(), bytes.find("APETAGEX")));  // Its pictures look like frames.
      const std::string_view rest = std::string_view(bytes).substr(std::min<Index>(tag_size(bytes), std::ssize(bytes)));
      if (!length) return rest.find('\xFF') != none;
      // A few frames of padding follow a stated length.
      const bool frame = rest.size() > 1 && rest[0] == '\xFF' && (rest[1] & 0xE0) == 0xE0;
      return frame && (rest.find('\xFF', 4096) != none || rest.find("Xing") != none || rest.find("Info") != none);
    }
    if (container() != SF_FORMAT_OGG && container() != SF_FORMAT_FLAC) return false;
    if (!input().size()) return read_rest().find("OggS") != none;
    // These decoders read ahead, so the next file's start may lie behind.
    constexpr Index ahead = 1 << 16;
    const std::string near = input().bytes_at(std::max(past_tags(0) + 4, input().position() - ahead), 2 * ahead);
    const std::size_t from = input().position() > ahead ? 0 : near.find("OggS\0\0"sv);  // Past the first's own headers.
    return near.find("OggS\0\2"sv, from) != none || near.find("fLaC\0\0\0\x22"sv) != none ||
           near.find("fLaC\x80\0\0\x22"sv) != none;
  }

  /// Only chunks and tags belong after the samples. A recorder that was killed leaves too small a size.
  void check_after_wav() {
    if (input().size()) input().seek(wav_samples_->start + wav_samples_->size);
    const Index end = input().position();
    const std::string rest = read_rest();
    for (Index at = rest.starts_with('\0') ? wav_samples_->size % 2 : 0; at + 64 < std::ssize(rest);) {
      const std::string_view part = std::string_view(rest).substr(at);
      if (part.starts_with("RIFF")) fail_joined();
      const Index size = std::max(tag_size(part), chunk_size(part, bytes_after(end + at)));
      if (size == 0 && part.find_first_not_of('\0') != std::string_view::npos) {
        notify("its header counts ", position_, " samples, but more data follows, which is not read; if that is audio,",
               " convert it with ffmpeg -ignore_length 1 -i FILE out.wav");
      }
      if (size == 0) return;
      at += size;
    }
  }

  struct Extent {
    Index start, size;
  };

  SoundInput sound_input_;
  SF_INFO info_{};
  SoundFile file_;
  std::optional<Extent> wav_samples_;  // In bytes, as the header says.
  std::vector<float> frames_;
  Index position_ = 0;
  Index promised_ = 0;
  bool broken_ = false;
};

}  // namespace lamina::detail
