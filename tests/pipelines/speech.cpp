// The pipelines that listen, speak and talk. The program's tests check the effect of each option.
#include <cmath>
#include <string>
#include <vector>

#include <lamina/backends/cpu.hpp>
#include <lamina/checkpoint/save.hpp>
#include <lamina/models/maya3.hpp>
#include <lamina/models/moshi.hpp>
#include <lamina/models/wav2vec2.hpp>
#include <lamina/pipelines/listen.hpp>
#include <lamina/pipelines/plain_text.hpp>
#include <lamina/pipelines/speak.hpp>
#include <lamina/pipelines/talk.hpp>
#include <lamina/text/tokenizer.hpp>

#include "audio_callback/allocations.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace lamina::test::speech {
namespace {

namespace fs = std::filesystem;

/// A JSON object with an id for each capital letter and a few signs.
std::string letter_ids() {
  std::string ids = R"({"<unk>": 0, "|": 1, " ": 2)";
  for (char letter = 'A'; letter <= 'Z'; ++letter) ids += detail::concat(", \"", letter, "\": ", letter - 'A' + 3);
  return ids + "}";
}

void write_letter_tokenizer(const fs::path& folder) {
  write_file(folder / "tokenizer.json",
             R"({"added_tokens": [{"id": 29, "content": "<|audio|>", "special": true},
                                  {"id": 30, "content": "<|lang:en|>", "special": true}],
                 "model": {"type": "BPE", "unk_token": "<unk>", "fuse_unk": true, "merges": [], "vocab": )" +
                 letter_ids() + "}}");
}

/// Copies of the golden cases, and options that note what a pipeline tells and asks.
struct Folders {
  TempFolder scratch;
  std::vector<std::string> notices;
  std::vector<std::string> resolved;
  bool loaded = false;
  PipelineOptions options{.load = {.threads = 1,
                                   .progress = [this](const Progress&) { loaded = true; },
                                   .notice = [this](std::string_view line) { notices.emplace_back(line); }},
                          .context = {Precision::exact, 1},
                          .resolve = [this](std::string_view name, hub::Files /*files*/) {
                            resolved.emplace_back(name);
                            return scratch / "named";
                          }};

  fs::path copy(const std::string& name) const {
    fs::copy(fixture("cases/" + name), scratch / name, fs::copy_options::recursive);
    return scratch / name;
  }

  fs::path own_family() const {
    write_file(scratch / "own/config.json", R"({"model_type": "own"})");
    return scratch / "own";
  }

  /// Maya3 with a tokenizer, and as the folder "named" a codec to match.
  fs::path release() const {
    const fs::path folder = copy("maya3");
    write_letter_tokenizer(folder / "backbone");
    const auto codec = R"({"model_type": "mimi", "hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1,
        "intermediate_size": 16, "num_filters": 2, "codebook_dim": 8, "num_quantizers": 12, "codebook_size": 40})";
    save_checkpoint(scratch / "named",
                    export_weights<Mimi<Cpu>>(random_weights(), MimiConfig::from(ConfigFile::parse(codec))));
    write_file(scratch / "named/config.json", codec);
    return folder;
  }
};

TEST_CASE_FIXTURE(Folders, "a CTC pipeline gives a Transcriber's text, whole or as the windows settle it") {
  const fs::path folder = copy("wav2vec2-ctc");
  write_file(folder / "vocab.json", letter_ids());
  const std::vector<float> clip = random_values(24000);
  Context<Cpu> ctx(options.context);
  const auto model = load<Wav2Vec2Ctc<Cpu>>(folder);
  Transcriber typed(ctx, model, CtcVocabulary::read(folder), {1.0, 0.2});
  const std::string start = typed.push(clip);
  const std::string rest = typed.finish();
  REQUIRE((!start.empty() && !rest.empty()));

  ListenPipeline pipeline(folder, options, {.window_seconds = 1.0});
  CHECK(pipeline.sample_rate() == 16000);
  pipeline.push(random_values(500, 1));
  CHECK(pipeline.transcribe(clip).text == start + rest);
  pipeline.push(random_values(500, 1));
  check_error<InputError>([&] { pipeline.push(std::vector{NAN}); }, {"NaN"});
  CHECK(pipeline.push(clip).text == start);
  CHECK(pipeline.finish().text == rest);
  check_error<InputError>([&] { ListenPipeline(folder, options, {.fields = {"Age"}}); }, {"only transcribes"});
}

TEST_CASE_FIXTURE(Folders, "SpeechLLM asks for its tokenizer by name, and may load only once a clip is good") {
  const fs::path folder = fixture("cases/speechllm");
  check_error<FileError>([&] { ListenPipeline{folder}; }, {"TinyLlama", "PipelineOptions::resolve"});
  write_letter_tokenizer(scratch / "named");
  options.capacity = 80;
  ListenPipeline deferred(folder, options, {.max_tokens = 3, .defer_loading = true});
  CHECK(resolved == std::vector<std::string>{"TinyLlama/TinyLlama-1.1B-Chat-v1.0"});
  check_error<InputError>([&] { deferred.transcribe(random_values(100)); }, {"too short"});
  check_error<InputError>([&] { deferred.push(random_values(80000)); }, {"too long"});
  CHECK(!loaded);
  const std::vector<float> clip = random_values(6000);
  CHECK(deferred.push(clip).text.empty());
  const Transcript heard = deferred.finish();
  CHECK(heard.reason == StopReason::max_tokens);

  loaded = false;
  ListenPipeline eager(folder, options, {.max_tokens = 3});
  CHECK(loaded);
  CHECK(eager.transcribe(clip).text == heard.text);

  const auto refused = [&](const ListenOptions& listen, std::string_view word) {
    check_error<InputError>([&] { ListenPipeline(folder, options, listen); }, {word});
  };
  refused({.window_seconds = 5.0}, "window_seconds");
  refused({.fields = {"Mood"}}, "Gender, Emotion");
  refused({.fields = {"Age"}, .instruction = "WHO"}, "instruction");
  refused({.max_tokens = 0}, "max_tokens");
  options.capacity = 5;
  check_error<CapacityError>([&] { ListenPipeline(folder, options); }, {"5 positions", "no room"});
}

TEST_CASE_FIXTURE(Folders, "a speak pipeline gives Maya3's audio, whole or streamed, and tells of a cut") {
  const fs::path folder = release();
  options.capacity = 50;
  const std::string text(40, 'A');  // It takes at least 15 frames, and its prompt leaves room for 8.
  Context<Cpu> ctx(options.context);
  const auto model = load<Maya3<Cpu>>(folder);
  const auto script = maya3::write_script(model.config(), text::Tokenizer(folder / "backbone"), {}, text, {"", 50});
  const auto expected = maya3::speak(ctx, model, load_mimi<Cpu>(scratch / "named"), script, {.seed = 7});

  SpeakPipeline pipeline(folder, options);
  CHECK((loaded && resolved == std::vector<std::string>{"kyutai/mimi"}));
  CHECK((pipeline.sample_rate() == 24000 && pipeline.longest_reference() == 50 * 1920 && pipeline.voices().empty()));
  std::vector<float> first;
  const SpeakReport stopped = pipeline.speak(text, {.seed = 7}, [&](std::span<const float> samples) {
    first.insert(first.end(), samples.begin(), samples.end());
    return false;
  });
  CHECK((!stopped.complete && notices.empty()));
  CHECK(max_difference(first, std::span(expected).first(1920)) < 1e-4);
  CHECK_THROWS_AS(pipeline.speak(text, {}, [](auto) { throw std::domain_error("full"); }), std::domain_error);
  CHECK(max_difference(pipeline.speak(text, {.seed = 7}), expected) < 1e-4);
  CHECK(notices == std::vector<std::string>{"piece 1 of 1 was cut after 8 frames, at its length limit"});
}

TEST_CASE_FIXTURE(Folders, "a text is normalised first, and a clip with no transcript gives a speaker vector") {
  options.capacity = 30;
  std::string languages;
  const auto spell = [&](std::string_view text, std::string_view language) {
    languages += language;
    return detail::replace_all(text, "2", "B");
  };
  options.resolve = {};
  SpeakPipeline pipeline(release(), options,
                         {.codec = scratch / "named", .speaker_encoder = fixture("cases/ecapa"), .normalize = spell});
  const std::vector<float> clip = random_values(6000);
  CHECK(pipeline.speak("A2", {.reference = ReferenceClip{clip}}) ==
        pipeline.speak("AB", {.speaker = pipeline.speaker_of(clip), .language = "en"}));
  CHECK(languages == "enen");
  CHECK(std::ranges::none_of(notices, [](const std::string& notice) { return detail::contains(notice, "digits"); }));
}

TEST_CASE_FIXTURE(Folders, "a bad request to speak waits for no weights") {
  options.capacity = 30;
  const fs::path folder = release();
  SpeakPipeline pipeline(folder, options, {.codec = scratch / "named", .defer_loading = true});
  const auto refused = [&](std::string_view text, const SpeakRequest& request, std::string_view word) {
    check_error<InputError>([&] { pipeline.speak(text, request); }, {word});
  };
  refused(" ", {}, "empty");
  refused("A", {.voice = "Bob"}, "unknown voice");
  refused("A", {.voice = "Bob", .speaker = {1.0F}}, "never trained");
  refused("A", {.codebooks = 13}, "1 to 12");
  refused("A", {.temperature = -1.0F}, "temperature");
  refused("A", {.reference = ReferenceClip{std::vector<float>(20 * 1920), "B"}}, "shorter reference clip");
  refused("A", {.reference = ReferenceClip{{}, "B"}}, "at least one frame");
  CHECK((!loaded && resolved.empty()));
}

TEST_CASE("plain_text undoes what editors add, and decoded_text only their encoding") {
  CHECK(decoded_text("\uFEFFa \r\n\u00A0\r\x1B\uFEFF") == "a \n\u00A0\n\x1B\uFEFF");
  CHECK(plain_text("\xEF\xBB\xBF"
                   "a \r\nb\xC2\xA0"
                   "c\r") == "a\nb c\n");
  CHECK(plain_text(std::string_view("\xFF\xFEh\0i\0", 6)) == "hi");
  check_error<InputError>([] { plain_text("caf\xE9!", "menu.txt"); }, {"menu.txt", "offset 3"});
  check_error<InputError>([] { plain_text("\x1B[1m"); }, {"control character 27"});
}

TEST_CASE_FIXTURE(Folders, "a talk pipeline answers as a MoshiDialogue does, however the samples are cut") {
  const fs::path folder = fixture("cases/moshi");
  std::vector<float> heard = random_values(2 * 1920 + 100);
  TalkPipeline pipeline(folder, options, {.temperature = 0.0F, .defer_loading = true});
  CHECK((!loaded && notices.size() == 1 && notices[0].find("no tokenizer.json") != std::string::npos));
  const auto converse = [&](Index first) {
    std::vector<float> said;
    const auto keep = [&](const TalkReply& reply) {
      said.insert(said.end(), reply.samples.begin(), reply.samples.end());
    };
    keep(pipeline.push(std::span(heard).first(first)));
    check_error<InputError>([&] { pipeline.push(std::vector{INFINITY}); }, {"infinite"});
    keep(pipeline.push(std::span(heard).subspan(first)));
    keep(pipeline.finish());
    return said;
  };
  const std::vector<float> said = converse(7);
  CHECK(pipeline.finish().samples.empty());
  CHECK(converse(2000) == said);

  Context<Cpu> ctx(options.context);
  const auto moshi = load<Moshi<Cpu>>(folder);
  MoshiDialogue typed(ctx, moshi, {.sampling = {.text = {}, .audio = {}}});
  heard.resize(3 * 1920);
  REQUIRE(said.size() == heard.size());
  for (Index at = 0; at < std::ssize(heard); at += 1920) {
    const MoshiReply reply = typed.step(std::span(heard).subspan(at, 1920));
    CHECK(max_difference(reply.samples, std::span(said).subspan(at, 1920)) < 1e-4);
  }
}

TEST_CASE_FIXTURE(Folders, "a warm frame of a talk pipeline allocates nothing, and a full one starts anew") {
  options.capacity = 20;
  TalkPipeline pipeline(fixture("cases/moshi"), options, {.temperature = 0.0F});
  const std::vector<float> frame = random_values(pipeline.frame_size());
  const float first = pipeline.push(frame).samples[100];
  for (int warm_up = 0; warm_up < 17; ++warm_up) pipeline.push(frame);
  const auto before = example::allocations();
  pipeline.push(frame);
  CHECK(example::allocations() == before);
  check_error<InputError>([&] { pipeline.push(frame); }, {"context is full"});
  CHECK(pipeline.push(frame).samples[100] == first);
}

/// Hears how many samples it was given.
struct Counter : Listener {
  Index sample_rate() const override { return 8000; }
  Transcript push(std::span<const float> samples) override { return count += samples.size(), Transcript{"+"}; }
  Transcript finish() override { return {std::to_string(count)}; }
  void reset() override { count = 0; }
  std::size_t count = 0;
};

/// Says a sample for each byte.
struct Beeper : Speaker {
  Index sample_rate() const override { return 8000; }
  SpeakReport speak(std::string_view text, const SpeakRequest& /*request*/, const SamplesCallback& on_audio) override {
    return {on_audio(std::vector<float>(text.size(), 1.0F))};
  }
};

struct Echo : lamina::Talker {
  Index sample_rate() const override { return 8000; }
  Index frame_size() const override { return 2; }
  TalkReply step(std::span<const float> frame) override { return {frame, "a"}; }
  std::string finish() override { return "."; }
  void reset() override {}
};

TEST_CASE_FIXTURE(Folders, "one family of one's own can listen, speak and talk") {
  const fs::path folder = own_family();
  Family family = listen_family(Family("own"), [](const auto&...) { return std::make_unique<Counter>(); });
  check_error<InputError>([&] { SpeakPipeline({family}, folder); }, {"own is not a text-to-speech model"});
  family = speak_family(family, [](const auto&...) { return std::make_unique<Beeper>(); });
  family = talk_family(family, [](const auto&...) { return std::make_unique<Echo>(); });
  const Families families{family};

  ListenPipeline listener(families, folder);
  CHECK(listener.transcribe(std::vector<float>(3)).text == "+3");
  CHECK(listener.finish().text == "0");

  SpeakPipeline speaker(families, folder);
  CHECK(speaker.speak("hi") == std::vector{1.0F, 1.0F});
  check_error<InputError>([&] { speaker.speak("hi", {.reference = ReferenceClip{}}); }, {"cannot imitate"});

  TalkPipeline talker(families, folder);
  const TalkReply reply = talker.push(std::vector{1.0F, 2.0F, 3.0F, 4.0F, 5.0F});
  CHECK((std::ranges::equal(reply.samples, std::vector{1.0F, 2.0F, 3.0F, 4.0F}) && reply.text == "aa"));
  const TalkReply last = talker.finish();
  CHECK((std::ranges::equal(last.samples, std::vector{5.0F, 0.0F}) && last.text == "a."));
}

}  // namespace
}  // namespace lamina::test::speech
