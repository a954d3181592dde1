#include <array>
#include <cstdint>
#include <cstring>

#include <lamina/audio/reader.hpp>

#include "audio_callback/allocations.hpp"
#include "audio_files.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

struct Format {
  const char* name;
  int code;
  double error;
};

constexpr int kWav16 = SF_FORMAT_WAV | SF_FORMAT_PCM_16;
constexpr std::array kFormats{Format{"8.wav", SF_FORMAT_WAV | SF_FORMAT_PCM_U8, 1e-2},
                              Format{"16.wav", kWav16, 1e-4},
                              Format{"24.wav", SF_FORMAT_WAVEX | SF_FORMAT_PCM_24, 1e-5},
                              Format{"32.wav", SF_FORMAT_WAV | SF_FORMAT_PCM_32, 1e-5},
                              Format{"float.wav", SF_FORMAT_WAV | SF_FORMAT_FLOAT, 1e-5},
                              Format{"double.wav", SF_FORMAT_WAV | SF_FORMAT_DOUBLE, 1e-5},
                              Format{"ulaw.wav", SF_FORMAT_WAV | SF_FORMAT_ULAW, 2e-2},
                              Format{"a.rf64", SF_FORMAT_RF64 | SF_FORMAT_PCM_16, 1e-4},
                              Format{"a.w64", SF_FORMAT_W64 | SF_FORMAT_PCM_16, 1e-4},
                              Format{"a.aiff", SF_FORMAT_AIFF | SF_FORMAT_PCM_16, 1e-4},
                              Format{"a.au", SF_FORMAT_AU | SF_FORMAT_PCM_16, 1e-4},
                              Format{"a.caf", SF_FORMAT_CAF | SF_FORMAT_PCM_16, 1e-4},
                              Format{"a.flac", SF_FORMAT_FLAC | SF_FORMAT_PCM_16, 1e-4},
                              Format{"a.ogg", SF_FORMAT_OGG | SF_FORMAT_VORBIS, 5e-2},
                              Format{"a.opus", SF_FORMAT_OGG | SF_FORMAT_OPUS, 5e-2},
                              Format{"a.mp3", SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III, 5e-2}};

/// A pipe that holds `bytes`, and stays open for writing unless `ends`.
class FilledPipe {
 public:
  FilledPipe(std::string_view bytes, bool ends) {
    REQUIRE(::pipe(ends_.data()) == 0);
    REQUIRE(::write(ends_[1], bytes.data(), bytes.size()) == std::ssize(bytes));
    if (ends) ::close(std::exchange(ends_[1], -1));
  }
  FilledPipe(const FilledPipe&) = delete;
  FilledPipe& operator=(const FilledPipe&) = delete;
  ~FilledPipe() {
    for (const int end : ends_) ::close(end);
  }

  RawPcm raw() const { return {ends_[0], "the pipe"}; }
  std::string path() const { return "/dev/fd/" + std::to_string(ends_[0]); }

 private:
  std::array<int, 2> ends_{};
};

TEST_CASE("every format is downmixed and resampled, and is refused when cut off") {
  const TempFolder folder;
  for (const Format& format : kFormats) {
    INFO(std::string(format.name));
    const auto path = folder / format.name;
    save(path, format.code, tone(48000, 440, 3), 48000, 2);
    CHECK(AudioReader(path, 16000).length() == 48000);
    CHECK(max_difference(read_audio(path, 16000), tone(16000, 440, 3)) < format.error);
    const std::string whole = read_file(path);
    for (const std::size_t kept : {std::size_t{30}, whole.size() / 2, whole.size() * 9 / 10, whole.size() - 20}) {
      CAPTURE(kept);
      write_file(path, whole.substr(0, kept));
      check_error<FileError>([&] { read_audio(path, 16000); }, {format.name, kept == 30 ? ": " : "cut off"});
    }
  }
}

TEST_CASE("any chunking of any rate and channel count gives the whole file's samples") {
  const TempFolder folder;
  Dice dice(1);
  for (const int rate : {8000, 11025, 24000, 44100, 192000}) {
    CAPTURE(rate);
    save(folder / "a.wav", SF_FORMAT_WAV | SF_FORMAT_FLOAT, tone(rate), rate, static_cast<int>(dice.between(1, 8)));
    AudioReader reader(folder / "a.wav", 24000);
    std::vector<float> joined;
    for (Index count = 1, size = 1; count == size;) {
      size = dice.between(0, dice.one_of({3, 300, 9000}));
      const std::vector<float> chunk = reader.read_at_most(size);
      joined.insert(joined.end(), chunk.begin(), chunk.end());
      count = std::ssize(chunk);
    }
    CHECK(reader.read_at_most(5).empty());
    CHECK(reader.position() == reader.length());
    CHECK(joined == read_audio(folder / "a.wav", 24000));
    CHECK(max_difference(joined, tone(24000)) < 1e-5);
  }
}

TEST_CASE("sound above the new rate's limit is removed, not folded down") {
  const TempFolder folder;
  save(folder / "a.wav", SF_FORMAT_WAV | SF_FORMAT_FLOAT, tone(44100, 9000), 44100);
  CHECK(max_difference(read_audio(folder / "a.wav", 16000), std::vector<float>(16000)) < 1e-5);
}

TEST_CASE("reading allocates nothing after warm-up") {
  const TempFolder folder;
  save(folder / "a.wav", kWav16, tone(44100, 440, 20), 44100);
  AudioReader reader(folder / "a.wav", 24000);
  std::vector<float> chunk(1920);
  while (reader.position() < 48000) reader.read(chunk);
  const std::size_t before = example::allocations();
  while (reader.position() < 400000) reader.read(chunk);
  CHECK(example::allocations() == before);
}

TEST_CASE("a WAV that was streamed with no length in its header is read to its end") {
  const TempFolder folder;
  save(folder / "a.wav", kWav16, tone(16000));
  const std::vector<float> expected = read_audio(folder / "a.wav", 16000);
  std::string bytes = read_file(folder / "a.wav");
  for (const std::uint32_t size : {0xFFFFFFFFU, 0x80000000U, 0x7FFFF000U, 0U}) {  // ffmpeg, arecord, sox and others.
    CAPTURE(size);
    const std::uint32_t whole = size == 0xFFFFFFFFU ? size : size + 36;
    std::memcpy(&bytes[4], &whole, 4);
    std::memcpy(&bytes[40], &size, 4);
    write_file(folder / "a.wav", bytes);
    CHECK(read_audio(folder / "a.wav", 16000) == expected);
    const FilledPipe pipe(bytes, true);
    AudioReader reader(pipe.path(), 16000);
    CHECK(!reader.length());
    CHECK(reader.read_at_most(20000) == expected);
  }
}

TEST_CASE("a WAV in a pipe is cut off if it ends before its stated length") {
  const TempFolder folder;
  save(folder / "a.wav", kWav16, tone(16000));
  const FilledPipe pipe(read_file(folder / "a.wav").substr(0, 2044), true);
  check_error<FileError>([&] { read_audio(pipe.path(), 16000); }, {"cut off after 1000 of 16000"});
}

TEST_CASE("a trailing tag is skipped, and joined streams are refused") {
  const TempFolder folder;
  for (const Format& format : std::span(kFormats).last(4)) {
    INFO(std::string(format.name));
    const auto path = folder / format.name;
    save(path, format.code, Dice(1).values(96000), 48000);
    const std::vector<float> expected = read_audio(path, 16000);
    const std::string whole = read_file(path);
    if (!whole.starts_with("OggS")) {
      write_file(path, whole + "TAG" + std::string(125, ' '));
      CHECK(read_audio(path, 16000) == expected);
    }
    if (!whole.starts_with("fLaC")) {
      write_file(path, whole + whole);
      check_error<FileError>([&] { read_audio(path, 16000); }, {format.name, "joined"});
    }
  }
}

TEST_CASE("an audio file is not taken for raw samples") {
  const TempFolder folder;
  for (const Format& format : {kFormats[0], kFormats[12], kFormats[13]}) {
    save(folder / "a", format.code, tone(8000), 8000);
    const FilledPipe pipe(read_file(folder / "a"), true);
    check_error<FileError>([&] { AudioReader(pipe.raw(), 24000).read_at_most(99); }, {"not raw samples", "-r 24000"});
  }
}

TEST_CASE("bad input is named") {
  const TempFolder folder;
  const auto path = folder / "a.wav";
  const auto read = [&] { read_audio(path, 16000); };
  check_error<FileError>(read, {"a.wav", "No such file"});
  check_error<FileError>([&] { read_audio(folder.path(), 16000); }, {"folder"});
  write_file(path, "");
  check_error<FileError>(read, {"a.wav", "empty"});
  write_file(path, "<html><body>Not found</body></html>");
  check_error<FileError>(read, {"a.wav", "not audio", "error page"});
  save(path, kWav16, {});
  check_error<FileError>(read, {"a.wav", "empty"});
  save(path, SF_FORMAT_WAV | SF_FORMAT_FLOAT, {0.0F, 0.5F, NAN}, 8000, 2);
  check_error<FileError>(read, {"a.wav", "sample 2 is NaN"});
  save(path, SF_FORMAT_WAV | SF_FORMAT_FLOAT, {0.0F, INFINITY});
  check_error<FileError>(read, {"sample 1 is infinite"});
  save(path, kWav16, {0.0F}, 1);
  check_error<FileError>(read, {"a.wav", "sample rate", "not 1"});
  check_error<InputError>([&] { read_audio(path, 0); }, {"sample rate"});
}

TEST_CASE("raw samples are returned without waiting for more") {
  const FilledPipe pipe({"\x00\x80\xFF\x7F\x00\x40\x01", 7}, false);
  AudioReader reader(pipe.raw(), 24000);
  CHECK(reader.read_at_most(2) == std::vector{-1.0F, 32767.0F / 32768});
  CHECK(reader.read_at_most(1) == std::vector{0.5F});
}

TEST_CASE("raw input that is empty or ends inside a sample is refused") {
  check_error<FileError>([] { AudioReader(FilledPipe("", true).raw(), 24000).read_at_most(4); }, {"the pipe", "empty"});
  check_error<FileError>([] { AudioReader(FilledPipe("abc", true).raw(), 24000).read_at_most(4); }, {"cut off"});
}

}  // namespace
}  // namespace lamina::test
