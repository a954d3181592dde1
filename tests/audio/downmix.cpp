#include <algorithm>
#include <vector>

#include <lamina/audio/reader.hpp>

#include "audio_files.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

std::vector<float> scaled(std::vector<float> samples, float gain) {
  for (float& sample : samples) sample *= gain;
  return samples;
}

std::vector<float> mean_of(std::vector<float> left, const std::vector<float>& right) {
  for (std::size_t at = 0; at < left.size(); ++at) left[at] = static_cast<float>((double{left[at]} + right[at]) / 2);
  return left;
}

std::vector<float> mixed(const std::vector<float>& left, const std::vector<float>& right, Heard& heard,
                         Index chunk = 1 << 20) {
  const TempFolder folder;
  SF_INFO info{.samplerate = 16000, .channels = 2, .format = SF_FORMAT_WAV | SF_FORMAT_FLOAT};
  std::vector<float> frames;
  for (std::size_t at = 0; at < left.size(); ++at) frames.insert(frames.end(), {left[at], right[at]});
  SNDFILE* file = sf_open((folder / "a.wav").c_str(), SFM_WRITE, &info);
  REQUIRE(sf_write_float(file, frames.data(), std::ssize(frames)) == std::ssize(frames));
  sf_close(file);
  AudioReader reader(folder / "a.wav", 16000, heard.options());
  std::vector<float> mono;
  for (std::vector<float> part; !(part = reader.read_at_most(chunk)).empty();) {
    mono.insert(mono.end(), part.begin(), part.end());
  }
  return mono;
}

TEST_CASE("of channels that cancel, the louder is used from its first sound") {
  for (const Index silent : {0, 50'001}) {
    std::vector<float> sound = Dice(1).values(20000);
    sound.insert(sound.begin(), silent, 0.0F);
    for (const Index chunk : {1, 777, 1 << 20}) {
      Heard equal;
      CHECK(mixed(sound, scaled(sound, -1), equal, chunk) == sound);
      CHECK(equal.only("a.wav: the channels cancel each other, so the louder one is used: channel 1"));
      Heard unequal;
      CHECK(mixed(scaled(sound, -0.6F), sound, unequal, chunk) == sound);
      CHECK(unequal.only("channel 2"));
    }
  }
  Heard heard;
  const std::vector<float> brief = Dice(1).values(1000);
  CHECK(mixed(brief, scaled(brief, -1), heard) == brief);
  CHECK(heard.only("cancel"));
}

TEST_CASE("ordinary stereo is averaged with no notice") {
  const std::vector<float> left = Dice(1).values(32000);
  std::vector<float> briefly_opposed = left;
  for (std::size_t at = 16000; at < 17000; ++at) briefly_opposed[at] *= -1;
  Heard heard;
  for (const std::vector<float>& right : {Dice(2).values(32000), scaled(left, 0), left, briefly_opposed}) {
    CHECK(mixed(left, right, heard, 333) == mean_of(left, right));
  }
  CHECK(mixed(std::vector(32000, 0.01F), std::vector(32000, -0.01F), heard) == std::vector(32000, 0.0F));
  CHECK(heard.lines.empty());
}

TEST_CASE("channels that stop cancelling are averaged again") {
  const std::vector<float> left = Dice(1).values(80000);
  std::vector<float> right = Dice(2).values(80000);
  std::ranges::copy_n(scaled(left, -1).begin(), 16000, right.begin());
  Heard heard;
  const std::vector<float> mono = mixed(left, right, heard);
  CHECK(std::equal(mono.begin(), mono.begin() + 16000, left.begin()));
  CHECK(std::equal(mono.begin() + 32000, mono.end(), mean_of(left, right).begin() + 32000));
  CHECK(heard.only("cancel"));
}

}  // namespace
}  // namespace lamina::test
