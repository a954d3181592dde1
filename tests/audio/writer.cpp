#include <array>
#include <csignal>
#include <cstdint>
#include <utility>

#include <sys/resource.h>
#include <sys/stat.h>

#include <lamina/audio/reader.hpp>
#include <lamina/audio/writer.hpp>
#include <lamina/core/detail/mapped_file.hpp>

#include "audio_files.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

constexpr std::array kSamples{0.0F, 0.25F, -0.25F, 1.0F, -1.0F, 7.0F, -INFINITY, 2e-5F};
constexpr std::array<std::int16_t, 8> kRounded{0, 8192, -8192, 32767, -32767, 32767, -32767, 1};

Index entries_in(const TempFolder& folder) {
  return std::distance(std::filesystem::directory_iterator(folder.path()), {});
}

TEST_CASE("files hold the samples clamped, scaled and rounded") {
  const TempFolder folder;
  for (const auto& [name, magic] : {std::pair{"a.wav", "RIFF"}, {"a.FLAC", "fLaC"}}) {
    AudioWriter writer(folder / name, 24000);
    std::vector<float> expected;
    for (int chunk = 0; chunk < 2000; ++chunk) {
      writer.write(kSamples);
      for (const std::int16_t sample : kRounded) expected.push_back(static_cast<float>(sample) / 32768);
    }
    CHECK(!exists(folder / name));
    writer.finish();
    CHECK(read_file(folder / name).starts_with(magic));
    CHECK(read_audio(folder / name, 24000) == expected);
    check_error<InputError>([&] { writer.write(kSamples); }, {name, "finished"});
    write_audio(folder / name, {}, 24000);
    CHECK(read_file(folder / name).starts_with(magic));
  }
}

TEST_CASE("a writer and a reader carry on after a move") {
  const TempFolder folder;
  AudioWriter first(folder / "a.wav", 24000);
  first.write(kSamples);
  AudioWriter writer(folder / "dropped.wav", 24000);
  writer = std::move(first);
  writer.write(kSamples);
  AudioWriter(std::move(writer)).finish();
  CHECK(entries_in(folder) == 1);

  AudioReader opened(folder / "a.wav", 48000);
  std::vector<float> samples = opened.read_at_most(5);
  AudioReader reader(folder / "a.wav", 8000);
  reader = std::move(opened);
  for (const float sample : AudioReader(std::move(reader)).read_at_most(100)) samples.push_back(sample);
  CHECK(samples.size() == 4 * kSamples.size());
  CHECK(samples == read_audio(folder / "a.wav", 48000));
}

TEST_CASE("raw samples reach the descriptor at once") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe2(ends.data(), O_NONBLOCK) == 0);
  const detail::FileDescriptor reading(ends[0]);
  const detail::FileDescriptor writing(ends[1]);
  AudioWriter writer(RawPcm{writing.get()});
  writer.write(kSamples);
  std::array<std::int16_t, 8> received{};
  CHECK(::read(reading.get(), received.data(), sizeof(received)) == 16);
  CHECK(received == kRounded);
  check_error<FileError>([&] { AudioWriter(RawPcm{reading.get(), "the pipe"}).write(kSamples); }, {"the pipe"});
}

TEST_CASE("a pipe gets a WAV or FLAC stream as the samples come") {
  const TempFolder folder;
  const std::vector<float> samples = tone(16000);
  write_audio(folder / "file.wav", samples, 16000);
  for (const auto& [name, magic] : {std::pair{"x.wav", "RIFF"}, {"x", "RIFF"}, {"x.flac", "fLaC"}}) {
    REQUIRE(::mkfifo((folder / name).c_str(), 0600) == 0);
    const detail::FileDescriptor reading(::open((folder / name).c_str(), O_RDONLY | O_NONBLOCK));
    const auto drain = [&] {
      std::string bytes(1 << 16, '\0');
      return bytes.substr(0, std::max<ssize_t>(0, ::read(reading.get(), bytes.data(), bytes.size())));
    };
    AudioWriter writer(folder / name, 16000);
    writer.write(samples);
    const std::string early = drain();
    CHECK(early.starts_with(magic));
    CHECK(early.size() > 1000);
    writer.finish();
    write_file(folder / "copy", early + drain());
    char more = 0;
    CHECK(::read(reading.get(), &more, 1) == 0);
    CHECK(read_audio(folder / "copy", 16000) == read_audio(folder / "file.wav", 16000));
  }
  check_error<FileError>([&] { write_audio("/dev/full", samples, 16000); }, {"/dev/full", "No space"});
  create_symlink("/dev/full", folder / "full.flac");
  check_error<FileError>([&] { write_audio(folder / "full.flac", samples, 16000); }, {"full.flac", "No space"});
}

TEST_CASE("a failure leaves no file and harms no old one") {
  const TempFolder folder;
  write_file(folder / "old.wav", "old");
  check_error<InputError>([&] { write_audio(folder / "old.wav", std::array{0.0F, NAN}, 24000); }, {"sample 1 is NaN"});
  check_error<InputError>([&] { write_audio(folder / "a.mp3", kSamples, 24000); }, {"a.mp3", ".wav or .flac"});
  check_error<InputError>([&] { write_audio(folder / "a.wav", kSamples, -1); }, {"sample rate"});
  check_error<FileError>([&] { write_audio(folder / "absent/a.wav", kSamples, 24000); }, {"absent/a.wav"});
  CHECK(read_file(folder / "old.wav") == "old");
  CHECK(entries_in(folder) == 1);
}

TEST_CASE("a file that outgrows its room is an error, even in its last bytes") {
  const TempFolder folder;
  const std::vector<float> noise = random_values(20000);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &usual) == 0);
  for (const char* name : {"a.wav", "a.flac"}) {
    write_audio(folder / name, noise, 24000);
    const auto size = file_size(folder / name);
    remove(folder / name);
    for (const rlim_t room : {size / 2, size - 1}) {
      const rlimit tight{room, usual.rlim_max};
      ::setrlimit(RLIMIT_FSIZE, &tight);
      std::string message;
      try {
        write_audio(folder / name, noise, 24000);
      } catch (const FileError& error) {
        message = error.what();
      }
      ::setrlimit(RLIMIT_FSIZE, &usual);
      CHECK_MESSAGE(message.find("too large") != std::string::npos, message);
      CHECK(entries_in(folder) == 0);
    }
  }
  std::signal(SIGXFSZ, handler);
}

}  // namespace
}  // namespace lamina::test
