#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <fcntl.h>
#include <sndfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lamina/audio/detail/sound_file.hpp>
#include <lamina/audio/detail/source.hpp>

namespace lamina::detail {

/// Any file that libsndfile reads, with its channels averaged.
class FileSource : public AudioSource {
 public:
  explicit FileSource(const std::filesystem::path& path) : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    name = path.string();
    struct stat status{};
    if (descriptor_.get() < 0 || ::fstat(descriptor_.get(), &status) != 0) fail("cannot open: ", system_message());
    piped_ = !S_ISREG(status.st_mode);
    if (S_ISDIR(status.st_mode)) fail("it is a folder, not an audio file");
    file_ = open_sound_file(descriptor_.get(), SFM_READ, info_);
    if (!file_) {
      const std::string reason = sf_error(nullptr) == SF_ERR_UNRECOGNISED_FORMAT ? "" : sf_strerror(nullptr);
      if (!reason.empty()) fail_damaged(reason);
      fail("not audio in a known format", piped_ ? "" : ": " + describe_content(bytes_at(0, 64)));
    }
    check_log();
    rate = info_.samplerate;
    if (info_.frames == 0) {
      read_on_past_header();
    } else if (states_its_length()) {
      length = info_.frames;
    }
    frames_.resize(block * info_.channels);
  }

  std::span<const float> next(std::size_t wanted) override {
    if (length) wanted = std::min<std::size_t>(wanted, *length - position_);  // A tag may follow the samples.
    const Index count = sf_readf_float(file_.get(), frames_.data(), static_cast<Index>(std::min(wanted, block)));
    if (sf_error(file_.get()) != SF_ERR_NO_ERROR) fail_damaged(sf_strerror(file_.get()));
    if (count == 0) check_log();
    if (count == 0 && length && position_ < *length) fail("cut off after ", position_, " of ", *length, " samples");
    if (count == 0 && another_stream_follows()) fail("several streams are joined in this file; convert it to one");
    for (Index frame = 0; frame < count; ++frame) {
      double sum = 0;
      for (Index channel = 0; channel < info_.channels; ++channel) sum += frames_[frame * info_.channels + channel];
      if (!std::isfinite(sum)) fail("sample ", position_ + frame, " is ", std::isnan(sum) ? "NaN" : "infinite");
      frames_[frame] = static_cast<float>(sum / info_.channels);
    }
    position_ += count;
    return {frames_.data(), static_cast<std::size_t>(count)};
  }

 private:
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw FileError(name, ": ", parts...);
  }

  [[noreturn]] void fail_damaged(const std::string& reason) const {
    fail("damaged or cut off: ", reason, piped_ ? "; through a pipe, use WAV, Ogg or MP3" : "");
  }

  std::string bytes_at(Index offset, std::size_t count) const {
    std::string bytes(count, '\0');
    bytes.resize(std::max<ssize_t>(0, ::pread(descriptor_.get(), bytes.data(), count, offset)));
    return bytes;
  }

  /// What arecord, sox and ffmpeg write for a size when they cannot seek back: about 2^31 or 2^32.
  static bool is_placeholder(Index bytes) {
    return (bytes >= 0x7F000000 && bytes <= 0x80000100) || (bytes >= 0xFFFF0000 && bytes <= 0xFFFFFFFF);
  }

  /// libsndfile reads what is left of a cut-off file, and only notes the loss in its log.
  void check_log() const {
    std::array<char, 16384> log{};
    sf_command(file_.get(), SFC_GET_LOG_INFO, log.data(), log.size());
    std::istringstream lines(log.data());
    for (std::string line; std::getline(lines >> std::ws, line);) {
      if (line.find("without an End-Of-Stream flag") != std::string::npos) fail("cut off: the stream has no end mark");
      constexpr std::string_view remark = "(should be ";
      const std::size_t at = line.find(remark);
      const auto starts = [&](const char* chunk) { return line.starts_with(chunk); };
      if (at == std::string::npos ||
          std::ranges::none_of(std::array{"data", "SSND", "Data Size", "riff", "Riff"}, starts)) {
        continue;
      }
      const Index stated = std::strtoll(&line[line.find(':') + 1], nullptr, 10);
      const Index present = std::strtoll(&line[at + remark.size()], nullptr, 10);
      if (stated > present && !is_placeholder(stated)) {
        fail("cut off: the header promises ", stated, " bytes and ", present, " are there");
      }
    }
  }

  /// Some programs that stream a WAV leave its size at 0. What follows such a header is read as raw samples.
  void read_on_past_header() {
    const int container = info_.format & SF_FORMAT_TYPEMASK;
    if (container != SF_FORMAT_WAV && container != SF_FORMAT_WAVEX) return;
    sf_count_t start = ::lseek(descriptor_.get(), 0, SEEK_CUR);
    std::uint32_t stated = 0;  // The bytes that the header answers for, which may be tags after no samples.
    if (::pread(descriptor_.get(), &stated, 4, 4) == 4 && stated > start && !is_placeholder(stated)) return;
    SF_INFO raw{0, info_.samplerate, info_.channels,
                SF_FORMAT_RAW | SF_ENDIAN_LITTLE | (info_.format & SF_FORMAT_SUBMASK)};
    ::lseek(descriptor_.get(), 0, SEEK_SET);
    SoundFile rest = open_sound_file(descriptor_.get(), SFM_READ, raw);
    if (!rest) return;
    file_ = std::move(rest);
    if (start < 0) return;  // A pipe is at the samples already.
    sf_command(file_.get(), SFC_SET_RAW_START_OFFSET, &start, sizeof(start));
    sf_seek(file_.get(), 0, SEEK_SET);
  }

  /// Skips an ID3 tag of version 1 and one of version 2, if they are there.
  Index past_tags(Index offset) const {
    if (bytes_at(offset, 3) == "TAG") offset += 128;
    const std::string tag = bytes_at(offset, 10);
    if (!tag.starts_with("ID3")) return offset;
    Index size = 0;
    for (std::size_t i = 6; i < tag.size(); ++i) size = size * 128 + (tag[i] & 127);
    return offset + 10 + size;
  }

  /// libsndfile stops without a word after the first of several Ogg streams or MP3 files.
  bool another_stream_follows() const {
    const int container = info_.format & SF_FORMAT_TYPEMASK;
    const Index offset = ::lseek(descriptor_.get(), 0, SEEK_CUR);
    if (container == SF_FORMAT_OGG) return bytes_at(offset, 1 << 17).find("OggS") != std::string::npos;
    if (container != SF_FORMAT_MPEG) return false;
    const std::string frame = bytes_at(past_tags(offset), 4096);  // A few frames of padding are no second file.
    return frame.size() == 4096 && frame[0] == '\xFF' && (frame[1] & 0xE0) == 0xE0;
  }

  bool states_its_length() const {
    if (info_.frames == SF_COUNT_MAX) return false;
    if (!info_.seekable) return info_.frames < 0x7F000000 / 8 / info_.channels;  // More comes from a placeholder.
    if ((info_.format & SF_FORMAT_TYPEMASK) != SF_FORMAT_MPEG) return true;
    // An MP3's length is a guess unless its first frame, after any ID3 tag, is a Xing or Info header.
    const std::string frame = bytes_at(past_tags(0), 64);
    return frame.find("Xing") != std::string::npos || frame.find("Info") != std::string::npos;
  }

  FileDescriptor descriptor_;
  SF_INFO info_{};
  SoundFile file_;
  std::vector<float> frames_;
  Index position_ = 0;
  bool piped_ = false;
};

}  // namespace lamina::detail
