#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include <poll.h>
#include <pthread.h>
#include <sys/inotify.h>

#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/ffmpeg/detail/libav.hpp>
#include <lamina/ffmpeg/open.hpp>

#include "audio_files.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

std::vector<float> all_of(AudioReader reader) { return reader.read_at_most(1 << 24); }

std::vector<float> from_file(const std::filesystem::path& path, const AudioOptions& options = {}) {
  av_log_set_level(AV_LOG_QUIET);
  return all_of(open_recording(path, 48000, options));
}

std::vector<float> from_pipe(std::string_view bytes, const AudioOptions& options = {}) {
  av_log_set_level(AV_LOG_QUIET);
  const FilledPipe pipe(bytes, true);
  return all_of(open_recording(pipe.raw(), 48000, options));
}

/// Two seconds of a tone as the ffmpeg program encodes them, once for all the tests; null without the program.
const TempFolder* encoded_tones() {
  static const TempFolder folder;
  static const bool made = [] {
    if (std::system("command -v ffmpeg > /dev/null") != 0) return false;
    save(folder / "tone.wav", kWav16, tone(48000, 440, 2), 48000);
    const std::string ffmpeg = " && ffmpeg -v error -nostdin -i tone.wav";
    std::string command = "cd '" + folder.path().string() + "'" + ffmpeg;
    command +=
        " a.m4a -c:a alac alac.m4a -movflags faststart fast.m4a a.webm -ar 16000 16k.webm -live 1 live.webm"
        " -c:a flac flac.oga -c:a mp3 mp3.wav a.aac a.mp3 -q:a 4 -write_xing 0 -id3v2_version 0 bare.mp3"
        " -ar 24000 -ac 2 -write_xing 0 24k.mp3 a.ogg -ar 24000 -ac 2 24k.ogg"
        " -map 0 -map 0 -filter:a:0 volume=0 -disposition:0 0 -disposition:1 default -c:a flac two.mka"
        " -c:a mp3 a.avi -c:a pcm_s16le pcm.avi -c:a aac a.flv a.voc a.ac3 a.opus a.wma a.wv a.tta a.au a.caf"
        " -write_id3v2 1 -metadata title=PERFORMER a.aiff -rf64 always rf64.wav -c:a adpcm_ima_wav adpcm.wav"
        " -c:a alac -movflags empty_moov -frag_duration 200000 frag.mp4";
    command += ffmpeg + " -af asetpts=PTS+2/TB -c:a mp3 late.avi";
    command += ffmpeg + " -c:a mp3 -f avi - > piped.avi" + ffmpeg + " -t 9 -c:a aac -f flv - > piped.flv";
    command += ffmpeg + " -f lavfi -i color=s=16x16:r=1:d=4 -c:a mp3 video.avi -c:a aac video.flv video.wmv";
    command += ffmpeg + " -f lavfi -i color=s=16x16:r=5:d=3 -c:v mpeg4 -c:a alac video.mp4 -an -c:v mpeg4 mute.mp4";
    REQUIRE(std::system(command.c_str()) == 0);
    return true;
  }();
  if (!made) MESSAGE("skipped: there is no ffmpeg program to make the files");
  return made ? &folder : nullptr;
}

TEST_CASE("open_recording reads what libsndfile does, and refuses the same cuts") {
  const TempFolder folder;
  for (const Format& format : kFormats) {
    INFO(std::string(format.name));
    const auto path = folder / format.name;
    const bool lossy = format.error == 5e-2;
    const std::vector<float> sound = tone(48000, 440, lossy ? 8 : 1);  // Several Ogg pages, and it fits in a pipe.
    save(path, format.code, sound, 48000, 2);
    const std::string whole = read_file(path);
    Heard heard;
    for (const std::vector<float>& got : {from_file(path, heard.options()), from_pipe(whole, heard.options())}) {
      CHECK((lossy ? max_difference(got, sound) < format.error : got == read_audio(path, 48000)));
    }
    CHECK(heard.lines.empty());
    if (whole.starts_with("OggS")) CHECK(from_file(path) == read_audio(path, 48000));
    for (const std::size_t kept : {whole.size() / 2, whole.size() * 9 / 10, whole.size() - 20}) {
      CAPTURE(kept);
      write_file(path, whole.substr(0, kept));
      check_error<FileError>([&] { from_file(path); }, {format.name, "cut off"});
      check_error<FileError>([&] { from_pipe(whole.substr(0, kept)); }, {"the pipe", "cut off"});
    }
  }
}

TEST_CASE("a pipe gives the samples of the file in formats that libsndfile cannot stream") {
  const TempFolder folder;
  for (const int code :
       {SF_FORMAT_WAV | SF_FORMAT_IMA_ADPCM, SF_FORMAT_WAV | SF_FORMAT_G721_32, SF_FORMAT_SVX | SF_FORMAT_PCM_16}) {
    CAPTURE(code);
    save(folder / "a", code, tone(48000, 440, 0.2), 48000);
    const FilledPipe pipe(read_file(folder / "a"), true);
    CHECK(from_file(pipe.path()) == read_audio(folder / "a", 48000));
  }
}

TEST_CASE("open_recording names bad input") {
  const TempFolder folder;
  const auto path = folder / "a.wav";
  const auto read = [&] { from_file(path); };
  check_error<FileError>(read, {"a.wav", "No such file"});
  check_error<FileError>([&] { from_file(folder.path()); }, {"folder"});
  write_file(path, "");
  check_error<FileError>(read, {"a.wav", "empty"});
  write_file(path, "<html><body>Not found</body></html>");
  check_error<FileError>(read, {"a.wav", "not audio", "error page"});
  save(path, SF_FORMAT_WAV | SF_FORMAT_FLOAT, {0.0F, 0.5F, NAN}, 8000, 2);
  check_error<FileError>(read, {"a.wav", "sample 2 is NaN"});
  check_error<FileError>([] { from_pipe(""); }, {"the pipe", "empty"});
  const detail::FileDescriptor unreadable(::open(path.c_str(), O_WRONLY));
  check_error<FileError>([&] { open_recording(RawPcm{unreadable.get()}, 16000); }, {"cannot read"});
}

TEST_CASE("recordings are read from a file, a descriptor and a pipe") {
  const TempFolder* tones = encoded_tones();
  if (tones == nullptr) return;
  const std::vector<float> expected = read_audio(*tones / "tone.wav", 48000);
  struct Case {
    const char* name;
    Index delay;  // Of the encoder, where the container cannot state it.
    Index length;
    double error;
  };
  for (const Case& known : {Case{"alac.m4a", 0, 96000, 0},
                            {"flac.oga", 0, 96000, 0},
                            {"video.mp4", 0, 96000, 0},
                            {"a.m4a", 0, 94 * 1024, 5e-2},
                            {"a.aac", 1024, 95 * 1024, 5e-2},
                            {"a.webm", 0, 96000, 5e-2},
                            {"16k.webm", 0, 96000, 5e-2},
                            {"live.webm", 0, 96000, 5e-2},
                            {"a.mp3", 0, 96000, 5e-2},
                            {"bare.mp3", 1105, 85 * 1152, 5e-2},
                            {"mp3.wav", 1105, 85 * 1152, 5e-2}}) {
    INFO(std::string(known.name));
    Heard heard;
    const std::vector<float> got = from_file(*tones / known.name, heard.options());
    REQUIRE(std::ssize(got) == known.length);
    CHECK(max_difference(std::vector(&got[known.delay], &got[known.delay] + 96000), expected) <= known.error);
    const std::string bytes = read_file(*tones / known.name);
    CHECK(from_pipe(bytes, heard.options()) == got);
    write_file(*tones / "offset", "12345" + bytes);
    const detail::FileDescriptor file(::open((*tones / "offset").c_str(), O_RDONLY));
    ::lseek(file.get(), 5, SEEK_SET);
    CHECK(all_of(open_recording(RawPcm{file.get()}, 48000, heard.options())) == got);
    CHECK(heard.lines.empty());
  }
  Heard heard;
  CHECK(from_file(*tones / "two.mka", heard.options()) == expected);
  CHECK(heard.only("two.mka: it has 2 audio tracks; reading track 2"));
  check_error<FileError>([&] { from_file(*tones / "mute.mp4"); }, {"no audio track"});
}

TEST_CASE("a recording that is cut or damaged never passes in silence") {
  const TempFolder* tones = encoded_tones();
  if (tones == nullptr) return;
  const auto path = *tones / "changed";
  for (const std::string name : {"a.m4a", "fast.m4a", "a.webm", "live.webm", "flac.oga", "a.mp3", "mp3.wav", "a.aac"}) {
    INFO(name);
    const std::string whole = read_file(*tones / name);
    for (const std::size_t percent : {50, 97}) {
      write_file(path, whole.substr(0, whole.size() * percent / 100));
      check_error<FileError>([&] { from_file(path); }, {"cut off"});
    }
    if (name == "a.m4a") {
      check_error<FileError>([&] { from_file(path, {.allow_short = true}); }, {"cut off"});
      continue;
    }
    Heard heard;
    CHECK(from_file(path, heard.options(true)).size() > (name == "flac.oga" ? 40000 : 86400));  // Its pages are long.
    CHECK(heard.only("changed: "));
  }
  for (const std::string name : {"a.m4a", "flac.oga", "bare.mp3", "a.aac"}) {
    INFO(name);
    std::string bytes = read_file(*tones / name);
    write_file(path, bytes.replace(bytes.size() / 2, 900, 900, 'U'));
    check_error<FileError>([&] { from_file(path, {.allow_short = true}); }, {"damaged"});
  }
}

TEST_CASE("joined recordings are read whole across a change of rate and channels, or refused") {
  const TempFolder* tones = encoded_tones();
  if (tones == nullptr) return;
  const auto path = *tones / "joined";
  const std::string tag = "TAG" + std::string(125, ' ');
  write_file(path, read_file(*tones / "bare.mp3") + tag + read_file(*tones / "24k.mp3") + tag);
  CHECK(from_file(path).size() == from_file(*tones / "bare.mp3").size() + from_file(*tones / "24k.mp3").size());
  check_error<FileError>([&] { read_audio(path, 48000); }, {"joined", "ffmpeg -i"});
  write_file(path, read_file(*tones / "a.ogg") + read_file(*tones / "24k.ogg"));
  CHECK(from_file(path).size() >= 2 * 96000);
  write_file(path, read_file(*tones / "a.m4a") + read_file(*tones / "a.m4a"));
  check_error<FileError>([&] { from_file(path); }, {"joined"});
}

TEST_CASE("AVI, FLV and WMA are held to the length that they state") {
  const TempFolder* tones = encoded_tones();
  if (tones == nullptr) return;
  const auto path = *tones / "changed";
  for (const std::string name : {"a.avi", "pcm.avi", "video.avi", "piped.avi", "a.flv", "video.flv", "piped.flv"}) {
    INFO(name);
    const std::string whole = read_file(*tones / name);
    Heard heard;
    const std::size_t length = name == "pcm.avi" ? 96000 : name.ends_with("avi") ? 85 * 1152 : 95 * 1024;
    CHECK(from_file(*tones / name, heard.options()).size() == length);
    CHECK(from_pipe(whole, heard.options()).size() == length);
    CHECK(heard.lines.empty());
    if (name.starts_with("piped")) continue;
    // What an audio packet starts with.
    const std::size_t between = name.ends_with("avi")
                                    ? whole.find(name == "video.avi" ? "01wb" : "00wb", whole.size() * 6 / 10)
                                    : whole.find(std::string("\0\0\0\0\xAF\1", 6), whole.size() / 2) - 7;
    REQUIRE(between < whole.size());
    write_file(path, whole.substr(0, between));
    check_error<FileError>([&] { from_file(path, {.allow_short = true}); }, {"cut off after"});
    check_error<FileError>([&] { from_pipe(whole.substr(0, between)); }, {"cut off after"});
  }
  CHECK(from_file(*tones / "late.avi").size() == 85 * 1152);
  CHECK(from_file(*tones / "video.wmv").size() == from_file(*tones / "a.wma").size());
  for (const std::string name : {"a.flv", "a.wma"}) {
    INFO(name);
    const std::string whole = read_file(*tones / name);
    write_file(path, whole.substr(0, whole.size() * 6 / 10));
    check_error<FileError>([&] { from_file(path, {.allow_short = true}); }, {"cut off after"});
  }
}

TEST_CASE("a VOC gives only its samples, and shows a cut") {
  const TempFolder folder;
  const auto path = folder / "a.voc";
  save(path, SF_FORMAT_VOC | SF_FORMAT_PCM_16, tone(48000), 48000);
  CHECK(read_audio(path, 48000).size() == 48000);
  resize_file(path, 50001);
  check_error<FileError>([&] { read_audio(path, 48000); }, {"cut off after"});
  const TempFolder* tones = encoded_tones();
  if (tones == nullptr) return;
  const std::string whole = read_file(*tones / "a.voc");
  CHECK(from_file(*tones / "a.voc") == from_file(*tones / "tone.wav"));
  CHECK(from_pipe(whole) == from_file(*tones / "tone.wav"));
  check_error<FileError>([&] { read_audio(*tones / "a.voc", 48000); }, {"several blocks", "ffmpeg -i"});
  write_file(path, whole.substr(0, 38 + 10 * 4100));  // Ten blocks.
  check_error<FileError>([&] { from_file(path); }, {"cut off", "no end mark"});
  Heard heard;
  CHECK(from_file(path, heard.options(true)).size() == 10 * 2048);
  CHECK(heard.only("no end mark"));
}

TEST_CASE("a second file is refused, and a tag or padding in its place is not") {
  const TempFolder* tones = encoded_tones();
  if (tones == nullptr) return;
  const auto path = *tones / "joined";
  for (const std::string name : {"a.aiff", "rf64.wav", "a.caf", "a.au", "a.wma", "a.wv", "a.tta", "a.flv", "a.voc"}) {
    INFO(name);
    const std::string whole = read_file(*tones / name);
    write_file(path, whole + whole);
    check_error<FileError>([&] { from_file(path); }, {"joined"});
    check_error<FileError>([&] { from_pipe(whole + whole); }, {"joined"});
    write_file(path, whole + read_file(*tones / "tone.wav"));
    check_error<FileError>([&] { from_file(path); }, {"joined"});
    for (const std::string& rest : {"TAG" + std::string(125, ' '), std::string(512, '\0')}) {
      write_file(path, whole + rest);
      Heard heard;
      CHECK(from_file(path, heard.options()) == from_file(*tones / name));
      CHECK(heard.lines.empty());
    }
  }
}

TEST_CASE("a cut file that states no length is read with a notice, if asked") {
  const TempFolder* tones = encoded_tones();
  if (tones == nullptr) return;
  const auto path = *tones / "changed";
  for (const std::string name : {"a.opus", "a.ogg", "flac.oga", "a.ac3"}) {
    INFO(name);
    const std::string whole = read_file(*tones / name);
    write_file(path, whole.substr(0, whole.size() - 100));
    check_error<FileError>([&] { from_file(path); }, {"cut off"});
    Heard heard;
    const std::vector<float> got = from_file(path, heard.options(true));
    REQUIRE(got.size() > 40000);
    CHECK(max_difference(got, std::span<const float>(from_file(*tones / name)).first(got.size())) < 1e-4);
    CHECK(heard.only(name == "a.ac3" ? "ends in the middle of a packet" : "no end mark"));
  }
  std::string bytes = read_file(*tones / "a.ac3");
  write_file(path, bytes.replace(bytes.size() / 2, 900, 900, 'U'));
  check_error<FileError>([&] { from_file(path, {.allow_short = true}); }, {"damaged"});
}

TEST_CASE("a descriptor that does not block is waited for, until a signal's handler replaces it") {
  const FilledPipe live({"\0\x40", 2}, false);
  const FilledPipe closed("", true);
  static int from = 0;
  static int to = 0;
  from = closed.raw().descriptor;
  to = live.raw().descriptor;
  REQUIRE(::fcntl(to, F_SETFL, O_NONBLOCK) == 0);
  const auto usual = std::signal(SIGUSR1, [](int) { ::dup2(from, to); });
  {
    const std::jthread recorder([&, reader = ::pthread_self()](const std::stop_token& stop) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      live.add({"\0\x20", 2});
      for (pollfd unread{to, POLLIN, 0}; ::poll(&unread, 1, 0) > 0 && !stop.stop_requested();)
        std::this_thread::yield();
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      ::pthread_kill(reader, SIGUSR1);
    });
    CHECK(all_of(AudioReader(live.raw(), 48000)) == std::vector{0.5F, 0.25F});
  }
  std::signal(SIGUSR1, usual);
}

/// An MP4 file whose index is at its end, changed to say that its samples lie in the file `name` beside it.
std::string referring_to(std::string movie, const std::string& name) {
  const auto big_endian = [](std::size_t value) {
    return std::string{'\0', '\0', static_cast<char>(value >> 8), static_cast<char>(value)};
  };
  std::string alias = "alis" + std::string(154, '\0');
  alias.replace(138, 4, "\0\1\0\1", 4);  // One folder up from the movie, and one down.
  alias +=
      std::string("\0\2\0", 3) + static_cast<char>(name.size() + 1) + ":" + name + "\xFF\xFF" + std::string(2, '\0');
  const std::size_t entry = movie.rfind("url ");
  movie.replace(entry - 4, 12, big_endian(alias.size() + 4) + alias);
  for (const char* parent : {"moov", "trak", "mdia", "minf", "dinf", "dref"}) {
    const std::size_t at = movie.rfind(parent, entry) - 4;
    const std::size_t size = static_cast<std::uint8_t>(movie[at + 2]) << 8 | static_cast<std::uint8_t>(movie[at + 3]);
    movie.replace(at, 4, big_endian(size + alias.size() - 8));
  }
  return movie;
}

TEST_CASE("nothing but the given file is opened") {
  const TempFolder folder;
  save(folder / "entry.wav", kWav16, tone(16000));
  const std::string entry = (folder / "entry.wav").string();
  const detail::FileDescriptor watcher(::inotify_init1(IN_NONBLOCK));
  REQUIRE(::inotify_add_watch(watcher.get(), entry.c_str(), IN_OPEN) >= 0);
  const std::filesystem::path usual = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  for (const std::string& list :
       {std::string("ffconcat version 1.0\nfile entry.wav\n"),
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n" + entry + "\n#EXT-X-ENDLIST\n",
        "<MPD profiles=\"urn:mpeg:dash:profile:isoff-on-demand:2011\"><BaseURL>" + entry + "</BaseURL></MPD>"}) {
    write_file(folder / "list.m3u8", list);
    check_error<FileError>([&] { from_file(folder / "list.m3u8"); }, {"list.m3u8"});
  }
  for (const char* protocol : {"file:", "concat:", "cache:"}) {
    check_error<FileError>([&] { from_file(protocol + entry); }, {"No such file"});
  }
  if (const TempFolder* tones = encoded_tones()) {
    write_file(folder / "reference.mov", referring_to(read_file(*tones / "a.m4a"), "entry.wav"));
    check_error<FileError>([&] { from_file(folder / "reference.mov"); }, {"reference.mov"});
  }
  std::filesystem::current_path(usual);
  std::array<char, 256> event{};
  CHECK(::read(watcher.get(), event.data(), event.size()) == -1);
  from_file(entry);
  CHECK(::read(watcher.get(), event.data(), event.size()) > 0);
}

TEST_CASE("raw samples stay raw, and live ones are not waited for") {
  std::vector<float> after_minus_one = Dice(1).values(40000);
  after_minus_one[0] = -1.0F / 32768;
  std::vector<float> ticking(40000);  // FFmpeg's probe takes this for a transport stream.
  for (std::size_t at = 10; at + 1 < ticking.size(); at += 94) {
    ticking[at] = 0x47 / 32768.0F;
    ticking[at + 1] = 0.125F;
  }
  for (std::vector<float> samples :
       {std::vector(40000, 0.0F), std::vector(40000, -1.0F / 32768), after_minus_one, ticking, tone(48000)}) {
    std::string bytes;
    for (float& sample : samples) {
      const auto stored = static_cast<std::int16_t>(std::clamp(sample * 32768, -32768.0F, 32767.0F));
      bytes.append(reinterpret_cast<const char*>(&stored), 2);
      sample = static_cast<float>(stored) / 32768;
    }
    Heard heard;
    CHECK(from_pipe(bytes, heard.options()) == samples);
    CHECK(heard.lines.empty());
    const FilledPipe live(bytes.substr(0, 200), false);
    CHECK(open_recording(live.raw(), 48000).read_at_most(100) == std::vector(&samples[0], &samples[100]));
  }
}

TEST_CASE("an untagged MP3 that comes too slowly for the probe is refused") {
  const TempFolder* tones = encoded_tones();
  if (tones == nullptr) return;
  const std::string bytes = read_file(*tones / "bare.mp3");
  const FilledPipe live(bytes.substr(0, 100), false);
  AudioReader reader = open_recording(live.raw(), 48000);
  live.add(bytes.substr(100));
  check_error<FileError>([&] { reader.read_at_most(std::ssize(bytes) / 2); }, {"mp3, not raw samples"});
}

TEST_CASE("a live WAV gives its samples as they come, and keeps them when its descriptor is replaced") {
  const TempFolder folder;
  save(folder / "a.wav", SF_FORMAT_WAV | SF_FORMAT_PCM_U8, Dice(1).values(8000), 8000);
  const std::vector<float> expected = read_audio(folder / "a.wav", 8000);
  std::string bytes = read_file(folder / "a.wav");
  for (const std::uint32_t size : {0x80000000U, 8000U}) {
    std::memcpy(&bytes[40], &size, 4);
    const FilledPipe live(bytes.substr(0, 44 + 160), false);
    Heard heard;
    AudioReader reader = open_recording(live.raw(), 8000, heard.options(true));
    CHECK(reader.read_at_most(160) == std::vector(&expected[0], &expected[160]));
    live.add(bytes.substr(44 + 160, 80));
    CHECK(reader.read_at_most(80) == std::vector(&expected[160], &expected[240]));
    ::dup2(detail::FileDescriptor(::open("/dev/null", O_RDONLY)).get(), live.raw().descriptor);
    CHECK(reader.read_at_most(80).empty());
    CHECK(
        (size == 8000 ? heard.only("the pipe: shorter than its header says; read 240 of 8000") : heard.lines.empty()));
  }
}

TEST_CASE("live input may end anywhere, if asked") {
  Heard raw;
  CHECK(from_pipe({"\0\x40\1", 3}, raw.options(true)) == std::vector{0.5F});
  CHECK(raw.only("middle of a 16-bit sample"));
  const TempFolder* tones = encoded_tones();
  if (tones == nullptr) return;
  for (const std::string name :
       {"a.webm", "live.webm", "flac.oga", "a.mp3", "a.aac", "frag.mp4", "a.caf", "adpcm.wav"}) {
    INFO(name);
    const std::string whole = read_file(*tones / name);
    Heard heard;
    const std::vector<float> got = from_pipe(whole.substr(0, whole.size() * 3 / 4), heard.options(true));
    REQUIRE(got.size() > 40000);
    CHECK(std::equal(got.begin(), got.begin() + 40000, from_pipe(whole).begin()));
    CHECK(heard.only("the pipe: "));
  }
}

}  // namespace
}  // namespace lamina::test
