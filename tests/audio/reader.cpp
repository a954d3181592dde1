#include <algorithm>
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

TEST_CASE("a WAV whose size is 0 is read, unless only chunks follow") {
  const TempFolder folder;
  const auto path = folder / "a.wav";
  save(path, kWav16, tone(16000));
  const std::vector<float> expected = read_audio(path, 16000);
  std::string bytes = read_file(path).replace(40, 4, 4, '\0');
  write_file(path, bytes);
  CHECK(read_audio(path, 16000) == expected);
  write_file(path, bytes.substr(0, 44) + std::string("LIST\4\0\0\0INFO", 12));
  check_error<FileError>([&] { read_audio(path, 16000); }, {"empty"});
}

TEST_CASE("a tag before a WAV takes nothing from its end") {
  const TempFolder folder;
  save(folder / "a.wav", kWav16, tone(16000));
  write_file(folder / "b.wav",
             std::string("ID3\4\0\0\0\0\0\x20", 10) + std::string(32, '\0') + read_file(folder / "a.wav"));
  CHECK(read_audio(folder / "b.wav", 16000) == read_audio(folder / "a.wav", 16000));
}

TEST_CASE("audio after a WAV's stated size is not passed over in silence") {
  const TempFolder folder;
  const auto path = folder / "a.wav";
  save(path, kWav16, tone(16000));
  const std::string whole = read_file(path);
  write_file(path, whole + whole);
  check_error<FileError>([&] { read_audio(path, 16000); }, {"joined"});
  Heard heard;
  write_file(path, whole + std::string("LIST\x64\0\0\0", 8) + std::string(100, 'a'));
  CHECK(read_audio(path, 16000, heard.options()).size() == 16000);
  CHECK(heard.lines.empty());
  write_file(path, std::string(whole).replace(40, 2, "\xA0\x0F"));
  CHECK(read_audio(path, 16000, heard.options()).size() == 2000);
  CHECK(heard.only("a.wav: its header counts 2000 samples"));
}

TEST_CASE("a file that is a little short is read with a notice, if asked") {
  const TempFolder folder;
  for (const Format& format : std::span(kFormats).first(13)) {
    INFO(std::string(format.name));
    const auto path = folder / format.name;
    save(path, format.code, Dice(1).values(96000), 48000);
    const std::vector<float> expected = read_audio(path, 48000);
    const std::string whole = read_file(path);
    write_file(path, whole.substr(0, whole.size() - 48));
    Heard heard;
    const std::vector<float> got = read_audio(path, 48000, heard.options(true));
    REQUIRE(got.size() < expected.size());
    CHECK(got.size() >= expected.size() - 4096);
    CHECK(std::ranges::equal(got, std::span(expected).first(got.size())));
    CHECK(heard.only(path.string() + ": shorter than its header says"));
    write_file(path, whole.substr(0, whole.size() * 88 / 100));
    check_error<FileError>([&] { read_audio(path, 48000, heard.options(true)); }, {format.name, "cut off"});
  }
  save(folder / "long.wav", kWav16, std::vector(100'000, 0.5F), 1000);
  resize_file(folder / "long.wav", 44 + 2 * 95'000);
  CHECK(read_audio(folder / "long.wav", 1000, {.allow_short = true}).size() == 95'000);
  resize_file(folder / "long.wav", 44 + 2 * 94'999);
  check_error<FileError>([&] { read_audio(folder / "long.wav", 1000, {.allow_short = true}); }, {"94999 of 100000"});
}

TEST_CASE("an MP3 of varying bit rate with no Xing header is read whole") {
  const TempFolder folder;
  const auto path = folder / "a.mp3";
  std::vector<float> samples = Dice(1).values(24000);  // Its first frames are the largest, so a guess falls short.
  samples.resize(96000);
  save(path, kFormats.back().code, samples, 48000);
  const std::string whole = read_file(path);
  write_file(path, whole.substr(whole.find("\xFF\xFB", 4)));
  CHECK(!AudioReader(path, 48000).length());
  CHECK(read_audio(path, 48000).size() == 85 * 1152);  // With the encoder's delay, rounded up to frames.
}

TEST_CASE("a format that libsndfile lacks is refused with a way to convert it") {
  const TempFolder folder;
  const std::string start(
      "\0\0\0\x1C"
      "ftypM4A \0\0\2\0M4A isomiso2",
      28);
  write_file(folder / "a.m4a", start);
  check_error<FileError>([&] { read_audio(folder / "a.m4a", 16000); }, {"that libsndfile reads", "ffmpeg -i"});
  const FilledPipe pipe(start, true);
  check_error<FileError>([&] { AudioReader(pipe.raw(), 16000).read_at_most(99); }, {"not raw samples", "ffmpeg -i"});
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
    write_file(path, whole + whole);
    check_error<FileError>([&] { read_audio(path, 16000); }, {format.name, "joined"});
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
