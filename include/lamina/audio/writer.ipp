#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstddef>
#include <utility>

#include <sndfile.h>

#include <lamina/audio/detail/rate.hpp>
#include <lamina/audio/detail/sound_file.hpp>
#include <lamina/audio/detail/sound_stream.hpp>
#include <lamina/audio/writer.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/output_file.hpp>
#include <lamina/core/detail/strings.hpp>

namespace lamina {

struct AudioWriter::File {
  explicit File(const std::filesystem::path& path) : output(path), stream(output.descriptor()) {}

  std::string why_not() const {
    return stream.failure() != 0 ? detail::system_message(stream.failure()) : sf_strerror(sound.get());
  }

  detail::OutputFile output;
  detail::SoundStream stream;
  detail::SoundFile sound;  // Null for a streamed WAV.
};

LAMINA_BODY AudioWriter::AudioWriter(const std::filesystem::path& path, Index rate) : name_(path.string()) {
  SF_INFO info{};
  info.samplerate = static_cast<int>(detail::checked_rate(rate));
  info.channels = 1;
  file_ = std::make_unique<File>(path);
  const std::string extension = detail::lower_case(path.extension().string());
  const bool flac = extension == ".flac";
  const bool direct = file_->output.direct();
  if (!flac && direct) {
    const auto header = detail::streamed_wav_header(info.samplerate);
    file_->output.write(std::as_bytes(std::span(header)));
    descriptor_ = file_->output.descriptor();
    return;
  }
  if (!flac && extension != ".wav")
    throw InputError(path, ": the name of an audio file to write must end in .wav or .flac");
  if (!flac) limit_ = (Index{1} << 31) - 32;
  info.format = (flac ? SF_FORMAT_FLAC : SF_FORMAT_WAV) | SF_FORMAT_PCM_16;
  file_->sound =
      direct ? file_->stream.open(info) : detail::open_sound_file(file_->output.descriptor(), SFM_WRITE, info);
  if (!file_->sound) fail(file_->why_not());
  sf_command(file_->sound.get(), SFC_UPDATE_HEADER_NOW, nullptr, 0);  // Or a FLAC file of no samples has no header.
}

LAMINA_BODY AudioWriter::AudioWriter(RawPcm output) : name_(std::move(output.name)), descriptor_(output.descriptor) {}

LAMINA_BODY AudioWriter::AudioWriter(AudioWriter&&) noexcept = default;
LAMINA_BODY AudioWriter& AudioWriter::operator=(AudioWriter&&) noexcept = default;
LAMINA_BODY AudioWriter::~AudioWriter() = default;

LAMINA_BODY void AudioWriter::write(std::span<const float> samples) {
  if (closed_) throw InputError(name_, ": written to after it was finished or had failed");
  const auto nan = std::ranges::find_if(samples, [](float sample) { return std::isnan(sample); });
  if (nan != samples.end()) throw InputError(name_, ": sample ", position_ + (nan - samples.begin()), " is NaN");
  if (std::ssize(samples) > limit_ - position_) fail("a WAV file holds 4 GB at most; use FLAC");
  std::array<std::int16_t, 4096> block;
  while (!samples.empty()) {
    const std::size_t count = std::min(samples.size(), block.size());
    for (std::size_t i = 0; i < count; ++i) {
      block[i] = static_cast<std::int16_t>(std::lrint(std::clamp(samples[i], -1.0F, 1.0F) * 32767.0F));
    }
    put({block.data(), count});
    samples = samples.subspan(count);
  }
}

LAMINA_BODY void AudioWriter::finish() {
  if (std::exchange(closed_, true)) throw InputError(name_, ": finished twice, or after it had failed");
  if (!file_) return;
  errno = 0;  // libsndfile does not report a failure to write FLAC's last frames.
  const int status = file_->sound ? sf_close(file_->sound.release()) : SF_ERR_NO_ERROR;
  if (file_->stream.failure() != 0) fail(file_->why_not());
  if (errno == ENOSPC || errno == EFBIG || errno == EDQUOT || errno == EIO) fail(detail::system_message());
  if (status != SF_ERR_NO_ERROR) fail(sf_error_number(status));
  file_->output.commit();
  file_.reset();  // The reader of a pipe waits until it is closed.
}

LAMINA_BODY void AudioWriter::fail(const std::string& reason) {
  closed_ = true;
  throw FileError(name_, ": cannot write: ", reason);
}

LAMINA_BODY void AudioWriter::put(std::span<const std::int16_t> block) {
  static_assert(std::endian::native == std::endian::little);
  if (!file_ || !file_->sound) {
    if (!detail::write_all(descriptor_, std::as_bytes(block))) fail(detail::system_message());
  } else if (sf_write_short(file_->sound.get(), block.data(), std::ssize(block)) != std::ssize(block)) {
    fail(file_->why_not());
  }
  position_ += std::ssize(block);
}

LAMINA_BODY void write_audio(const std::filesystem::path& path, std::span<const float> samples, Index rate) {
  AudioWriter writer(path, rate);
  writer.write(samples);
  writer.finish();
}

}  // namespace lamina
