#pragma once

#include <memory>
#include <utility>

#include <lamina/audio/detail/file_source.hpp>
#include <lamina/audio/detail/rate.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/ffmpeg/detail/decoded_source.hpp>
#include <lamina/ffmpeg/detail/ogg_pages.hpp>
#include <lamina/ffmpeg/detail/probe.hpp>
#include <lamina/ffmpeg/detail/probed_raw_source.hpp>
#include <lamina/ffmpeg/open.hpp>

namespace lamina {
namespace detail {

/// libsndfile gets what it can read whole: it knows some formats that FFmpeg lacks, it gives exact lengths, and it
/// starts on a live WAV at once, where FFmpeg reads 64 kB ahead.
inline bool needs_ffmpeg(ByteInput& input, Guess guess) {
  if (!guess.likely()) return false;
  if (guess.is("ogg")) return !OggPages::is_plain_file(input);
  return guess.is("mp3") || (guess.is("flac") && !input.size());
}

inline std::unique_ptr<AudioSource> open_container(const std::shared_ptr<ByteInput>& input, Guess guess,
                                                   const AudioOptions& options) {
  // The index of MP4 and CAF may be at the end, and libsndfile takes the others' lengths from the file's.
  if (!input->size() && guess.score >= AVPROBE_SCORE_RETRY && guess.is("mov,caf,w64,sds,epaf,voc")) input->spool();
  if (!needs_ffmpeg(*input, guess)) {
    try {
      auto source = std::make_unique<FileSource>(input, options, false);
      input->keep(false);
      return source;
    } catch (const RefusedFormat&) {
      // An MP3 of a few frames scores low, but more than the 1 that a chance match gets.
      if (!guess.likely() && !(guess.is("mp3") && guess.score > 1)) {
        input->fail("not audio in a known format: ", describe_content(input->bytes_at(0, 64)));
      }
    }
  }
  return std::make_unique<DecodedSource>(input, guess, options);
}

}  // namespace detail

LAMINA_BODY AudioReader open_recording(const std::filesystem::path& path, Index rate, const AudioOptions& options) {
  detail::checked_rate(rate);
  const auto input = std::make_shared<detail::ByteInput>(path);
  return detail::reader_of(detail::open_container(input, detail::probe(*input, false), options), rate);
}

LAMINA_BODY AudioReader open_recording(RawPcm input, Index rate, const AudioOptions& options) {
  detail::checked_rate(rate);
  const auto bytes = std::make_shared<detail::ByteInput>(std::move(input));
  const detail::Guess guess = detail::probe(*bytes, true);
  if (guess.sure()) return detail::reader_of(detail::open_container(bytes, guess, options), rate);
  bytes->keep(false);
  return detail::reader_of(std::make_unique<detail::ProbedRawSource>(bytes, rate, options), rate);
}

}  // namespace lamina
