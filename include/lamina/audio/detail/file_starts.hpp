#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include <lamina/audio/detail/byte_input.hpp>

namespace lamina::detail {

/// Finds where audio files start among an input's bytes. Most decoders stop at the end of the first of several, and
/// only a file's mark tells the next from the indexes, tags and padding that may lie there.
class FileStarts {
 public:
  /// `bytes` lie at `offset`.
  void see(Index offset, std::string_view bytes) {
    constexpr std::size_t longest_mark = 20;
    window_.erase(0, offset == end_ ? window_.size() - std::min(window_.size(), longest_mark) : window_.size());
    window_ += bytes;
    end_ = offset + std::ssize(bytes);
    const std::string_view window = window_;
    const auto fits = [](char wanted, char byte) { return wanted == '?' || wanted == byte; };
    for (const std::string_view mark : marks()) {
      for (std::size_t at = 0; (at = window.find(mark.substr(0, 4), at)) != std::string_view::npos; ++at) {
        if (std::ranges::equal(mark, window.substr(at, mark.size()), fits)) {
          last_ = std::max(last_, end_ - std::ssize(window.substr(at)));
        }
      }
    }
  }

  /// Whether a file starts at the byte `from` or later. Reads on, but does not wait for a pipe that stays open.
  bool any_from(Index from, ByteInput& input) {
    if (input.size()) input.seek(from);
    const Index limit = input.position() + (16 << 20);
    std::string block(1 << 16, '\0');
    while (last_ < from && input.position() < limit && input.arrives_within(std::chrono::milliseconds(50))) {
      const Index offset = input.position();
      const std::size_t count = input.read_some(block);
      if (count == 0) break;
      see(offset, {block.data(), count});
    }
    input.check();
    return last_ >= from;
  }

 private:
  /// A question mark is any byte. Each is too long for a tag's text or picture to hold by chance.
  static constexpr std::array<std::string_view, 16> marks() {
    using namespace std::string_view_literals;
    return {"RIFF????WAVE"sv,
            "RIFF????AVI "sv,
            "RF64????WAVE"sv,
            "riff\x2E\x91\xCF\x11"sv,
            "FORM????AIF"sv,
            "caff\0\1\0\0"sv,
            ".snd\0\0??????\0\0\0"sv,
            "Creative Voice File\x1A"sv,
            "\x30\x26\xB2\x75\x8E\x66\xCF\x11"sv,  // ASF, as in WMA
            "wvpk?????\4??????\0\0\0\0"sv,         // The block at sample 0
            "TTA1?\0?\0?\0"sv,
            "FLV\1?\0\0\0\x09"sv,
            "fLaC?\0\0\x22"sv,
            "OggS\0\2\0\0"sv,
            "ftypM4A "sv,
            "\x1A\x45\xDF\xA3?\x42\x86"sv};  // Matroska
  }

  std::string window_;
  Index end_ = 0;
  Index last_ = -1;
};

}  // namespace lamina::detail
