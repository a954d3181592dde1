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
#include <lamina/audio/writer.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/output_file.hpp>
#include <lamina/core/detail/strings.hpp>

namespace lamina {
namespace detail {

/// libsndfile's code for the kind of file that `path` asks for.
inline int sound_container(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".flac") return SF_FORMAT_FLAC;
  std::error_code ignored;
  if (extension == ".wav" || std::filesystem::is_character_file(path, ignored)) return SF_FORMAT_WAV;
  throw InputError(path, ": the name of an audio file to write must end in .wav or .flac");
}

}  // namespace detail

struct AudioWriter::File {
  explicit File(const std::filesystem::path& path) : output(path) {}

  detail::OutputFile output;
  detail::SoundFile sound;
};

LAMINA_BODY AudioWriter::AudioWriter(const std::filesystem::path& path, Index rate) : name_(path.string()) {
  SF_INFO info{};
  info.samplerate = static_cast<int>(detail::checked_rate(rate));
  info.channels = 1;
  info.format = detail::sound_container(path) | SF_FORMAT_PCM_16;
  file_ = std::make_unique<File>(path);
  file_->sound = detail::open_sound_file(file_->output.descriptor(), SFM_WRITE, info);
  if (!file_->sound) fail(sf_strerror(nullptr));
  if ((info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_WAV) limit_ = (Index{1} << 31) - 32;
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
  const int status = sf_close(file_->sound.release());
  if (errno == ENOSPC || errno == EFBIG || errno == EDQUOT || errno == EIO) fail(detail::system_message());
  if (status != SF_ERR_NO_ERROR) fail(sf_error_number(status));
  file_->output.commit();
}

LAMINA_BODY void AudioWriter::fail(const std::string& reason) {
  closed_ = true;
  throw FileError(name_, ": cannot write: ", reason);
}

LAMINA_BODY void AudioWriter::put(std::span<const std::int16_t> block) {
  static_assert(std::endian::native == std::endian::little);
  if (file_ && sf_write_short(file_->sound.get(), block.data(), std::ssize(block)) != std::ssize(block)) {
    fail(sf_strerror(file_->sound.get()));
  }
  if (!file_ && !detail::write_all(descriptor_, std::as_bytes(block))) fail(detail::system_message());
  position_ += std::ssize(block);
}

LAMINA_BODY void write_audio(const std::filesystem::path& path, std::span<const float> samples, Index rate) {
  AudioWriter writer(path, rate);
  writer.write(samples);
  writer.finish();
}

}  // namespace lamina
