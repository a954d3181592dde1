#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include <lamina/audio/detail/raw_source.hpp>
#include <lamina/ffmpeg/detail/probe.hpp>

namespace lamina::detail {

/// Raw samples that go on being probed while they are read. MP3 and AAC have no mark, and show only after several
/// frames, which live samples cannot wait for.
class ProbedRawSource : public RawSource {
 public:
  ProbedRawSource(std::shared_ptr<ByteInput> bytes, Index raw_rate, const AudioOptions& options)
      : RawSource(std::move(bytes), raw_rate, options, most_probed_raw) {}

 private:
  void check_start(std::string_view start, bool last) override {
    if (!last && start.size() < 2 * probed_) return;
    probed_ = start.size();
    const Guess guess = Guess::of(start);
    if (guess.sure()) {
      fail("this is ", guess.format->name, ", not raw samples, but it came too slowly to tell in time; give its path",
           " (/dev/stdin for a pipe)");
    }
    if (last && guess.likely()) {
      notify("read as raw samples, but it may be ", guess.format->name,
             "; if so, give its path (/dev/stdin for a pipe)");
    }
  }

  std::size_t probed_ = 512;
};

}  // namespace lamina::detail
