#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>

#include <lamina/audio/detail/byte_input.hpp>
#include <lamina/ffmpeg/detail/libav.hpp>

namespace lamina::detail {

/// Follows the pages of an Ogg input. FFmpeg skips a damaged page and accepts a missing end mark, and tells only its
/// log.
class OggPages {
 public:
  /// `bytes` lie at `offset`. Those out of order are ignored, since the demuxer reads them again.
  void see(Index offset, std::string_view bytes) {
    if (offset > seen_ || offset + std::ssize(bytes) <= seen_) return;
    pending_ += bytes.substr(seen_ - offset);
    seen_ = offset + std::ssize(bytes);
    std::size_t used = 0;
    while (const std::size_t size = take(std::string_view(pending_).substr(used))) used += size;
    pending_.erase(0, used);
  }

  /// Whether a whole file is one stream with no damage.
  static bool is_plain_file(ByteInput& input) {
    if (!input.size()) return false;
    constexpr Index step = 1 << 16;
    OggPages pages;
    for (Index offset = 0; offset < *input.size(); offset += step) pages.see(offset, input.bytes_at(offset, step));
    return pages.streams_ == 1 && !pages.damaged_ && pages.complete();
  }

  bool damaged() const { return damaged_; }
  /// Whether a stream has begun after the end of another.
  bool chained() const { return chained_; }
  bool complete() const { return next_page_.empty() && !pending_.starts_with(mark); }

 private:
  static constexpr std::string_view mark = "OggS";
  static constexpr std::size_t header = 27;

  static std::uint32_t word_at(std::string_view page, std::size_t offset) {
    std::uint32_t word = 0;
    std::memcpy(&word, &page[offset], sizeof(word));
    return word;
  }

  static bool intact(std::string_view page) {
    std::uint32_t crc = 0;
    for (const std::string_view part : {page.substr(0, 22), std::string_view("\0\0\0\0", 4), page.substr(26)}) {
      crc = av_crc(av_crc_get_table(AV_CRC_32_IEEE), crc, reinterpret_cast<const std::uint8_t*>(part.data()),
                   part.size());
    }
    return __builtin_bswap32(crc) == word_at(page, 22);
  }

  /// The size of the page, or of what lies before one, at the start of `bytes`; 0 until it is all there.
  std::size_t take(std::string_view bytes) {
    if (bytes.size() < header) return 0;
    if (!bytes.starts_with(mark)) return std::min(bytes.find(mark), bytes.size() - mark.size());
    const std::size_t segments = static_cast<std::uint8_t>(bytes[header - 1]);
    std::size_t size = header + segments;
    for (const char length : bytes.substr(header, segments)) size += static_cast<std::uint8_t>(length);
    if (bytes.size() < size) return 0;
    const std::uint32_t stream = word_at(bytes, 14);
    const std::uint32_t number = word_at(bytes, 18);
    const bool first = (bytes[5] & 2) != 0;
    const bool last = (bytes[5] & 4) != 0;
    const auto expected = next_page_.find(stream);
    // A recording of a broadcast joins it after the headers, whose position is 0, so its numbers may jump there.
    const bool follows =
        expected != next_page_.end() && (expected->second.number == number || !expected->second.playing);
    if (!intact(bytes.substr(0, size)) || !(first || follows)) damaged_ = true;
    const bool playing =
        !first && follows && (expected->second.playing || (word_at(bytes, 6) != 0 && word_at(bytes, 10) != ~0U));
    next_page_[stream] = {number + 1, playing};
    if (last) next_page_.erase(stream);
    if (first) ++streams_;
    chained_ = chained_ || (first && one_ended_);
    one_ended_ = one_ended_ || (last && playing);
    return size;
  }

  struct Next {
    std::uint32_t number;
    bool playing;
  };

  std::string pending_;
  Index seen_ = 0;
  Index streams_ = 0;
  std::map<std::uint32_t, Next> next_page_;  // Of each stream that has not ended.
  bool damaged_ = false;
  bool one_ended_ = false;
  bool chained_ = false;
};

}  // namespace lamina::detail
