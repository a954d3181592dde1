// Prompts, length limits and the splitting of long text, at the release's sizes.
#include <algorithm>
#include <string>
#include <vector>

#include <lamina/pipelines/maya3/detail/length.hpp>
#include <lamina/pipelines/maya3/prompt.hpp>

#include "support/errors.hpp"

namespace lamina::test {
namespace {

/// Each byte is its own id, and the control tokens follow.
struct ByteEncoder {
  std::vector<std::string> controls{"<|audio|>",   "<|lang:en|>", "<|lang:hi|>", "<|lang:ta|>",
                                    "<|lang:xx|>", "<think>",     "<>"};

  std::vector<TokenId> encode(std::string_view text) const {
    const std::vector<unsigned char> bytes(text.begin(), text.end());
    return {bytes.begin(), bytes.end()};
  }

  std::optional<TokenId> find(std::string_view token) const {
    const auto found = std::ranges::find(controls, token);
    return found == controls.end() ? std::nullopt : std::optional<TokenId>(256 + (found - controls.begin()));
  }
};

std::string spelled(const std::vector<TokenId>& ids) {
  std::string text;
  for (const TokenId id : ids)
    text += id < 256 ? std::string(1, static_cast<char>(id)) : ByteEncoder().controls[id - 256];
  return text;
}

maya3::Script script_of(std::string_view text, const maya3::Voice& voice = {},
                        const maya3::ScriptOptions& options = {}) {
  Maya3Config config{.backbone = {.vocab_size = 300}};
  config.languages.emplace_back("xx");
  return maya3::write_script(config, ByteEncoder(), voice, text, options);
}

std::string repeated(std::string_view part, int times) {
  std::string text;
  for (int at = 0; at < times; ++at) text += part;
  return text;
}

maya3::Clip clip_of(std::size_t frames) { return {" Heard. ", "en", std::vector<TokenId>(32 * frames, 7)}; }

TEST_CASE("the five prompt modes") {
  const std::vector<float> speaker(192, 0.5F);
  const auto prompt = [](const maya3::Script& script) {
    return spelled(script.conditioning.reference_ids) + "/" + spelled(script.pieces.at(0).ids);
  };
  CHECK(prompt(script_of("\u00A0 Hi [laughs]\n")) == "/<|lang:en|>Hi [laughs]<|audio|>");
  CHECK(prompt(script_of(" Hi", {"Ahana"}, {"HI"})) == "/<|lang:hi|>{Ahana}: Hi<|audio|>");
  CHECK(prompt(script_of("Hi", {.speaker = speaker})) == "/<|lang:en|>Hi<|audio|>");
  CHECK(prompt(script_of("Hi", {.clip = clip_of(2)})) == "<|lang:en|>Heard.<|audio|>/Hi<|audio|>");
  const maya3::Script both = script_of("Hi", {.speaker = speaker, .clip = clip_of(2)}, {"ta"});
  CHECK(prompt(both) == "<|lang:en|>Heard.<|audio|>/<|lang:ta|>Hi<|audio|>");
  CHECK(both.conditioning.speaker == speaker);
  CHECK(both.conditioning.reference_codes == clip_of(2).codes);
  CHECK(both.conditioning.audio_token == 256);
  CHECK(script_of("Hi", {.clip = clip_of(2)}).conditioning.speaker.empty());
}

TEST_CASE("the default language is that of the text's script") {
  const std::vector<std::pair<const char*, const char*>> samples{
      {"Hello", "en"}, {"OK नमस्ते", "hi"}, {"ক।।।", "bn"},  {"ਸਤ", "pa"},   {"કેમ", "gu"},
      {"ଓଡ଼ିଆ", "or"},   {"தமிழ்", "ta"},    {"తెలుగు", "te"}, {"ಕನ್ನಡ", "kn"}, {"മലയാളം", "ml"}};
  for (const auto& sample : samples) CHECK(maya3::language_of(sample.first) == sample.second);
}

TEST_CASE("what cannot be spoken is refused") {
  const auto refuses = [](std::string_view text, const maya3::Voice& voice,
                          std::initializer_list<std::string_view> words) {
    check_error<InputError>([&] { script_of(text, voice); }, words);
  };
  refuses(" \t\u3000\n", {}, {"text is empty"});
  refuses("caf\xE9", {}, {"UTF-8"});
  refuses("a <<|audio|> b", {}, {"control token", "<|audio|>"});
  refuses("a<think>", {}, {"<think>"});
  refuses("Hi", {"<|audio|>"}, {"name", "control token"});
  refuses("Hi", {.name = "Ahana", .clip = clip_of(1)}, {"Ahana", "never trained"});
  refuses("Hi", {.speaker = std::vector<float>(191)}, {"191", "192"});
  refuses("Hi", {.speaker = std::vector<float>(192, NAN)}, {"NaN"});
  refuses("Hi", {.clip = clip_of(0)}, {"at least one frame"});
  refuses("Hi", {.clip = maya3::Clip{" ", "en", clip_of(1).codes}}, {"transcript is empty"});
  refuses("Hi", {.clip = maya3::Clip{"a", "en", std::vector<TokenId>(32, 2048)}}, {"2048", "2047"});
  refuses("Hi", {.clip = maya3::Clip{"a", "en", std::vector<TokenId>(33)}}, {"33", "32"});
  check_error<InputError>([] { script_of("Hi", {}, {"fr"}); }, {"\"fr\"", "as bn en"});
  check_error<ConfigError>([] { script_of("Hi", {}, {"bn"}); }, {"<|lang:bn|>"});
  CHECK(script_of("a <b> <> <|c|> < d").pieces.size() == 1);
}

TEST_CASE("length limits") {
  using Limits = std::pair<Index, Index>;
  const auto limits = [](std::string_view text, const char* language, const maya3::Voice& voice = {}) {
    const maya3::Piece piece = script_of(text, voice, {language}).pieces.at(0);
    return Limits{piece.least_frames, piece.most_frames};
  };
  // sec = 2.87006 + 10 * .04601 + 2 * .40336 = 4.137, whoever speaks.
  CHECK(limits("Hello, world.", "en") == Limits{5, 128});
  CHECK(limits("Hello, world.", "en", {"Tanushree"}) == Limits{5, 128});
  // 6 signs, 2 digits and a danda are 9 other letters: sec = 2.44169 + 9 * .05329 + 2 * .02187 + 2 * .43341 + 3 *
  // .37052.
  CHECK(limits("नमस्ते १२। ok… 7", "hi") == Limits{8, 150});
  // 20 letters, and 40 signs that are none: sec = 2.05273 + 20 * .05244.
  CHECK(limits(repeated("é—🙂", 20), "ta") == Limits{20, 100});
  CHECK(limits(repeated(".", 100), "en") == Limits{37, 339});   // 2 * (74.76 + 75) + 40
  CHECK(limits(repeated("*", 330), "en") == Limits{122, 130});  // 122 + 8
  CHECK(limits(repeated("1", 100), "xx") == Limits{37, 368});   // 2 * (74 + 90) + 40
  CHECK(detail::tts::most_frames(std::u32string(1000, U'.'), detail::tts::pace_of("en")) == 1500);
  // The prompt has 8 + frames + 1 + 3 rows.
  CHECK(limits("Hi", "en", {.clip = clip_of(2026)}) == Limits{4, 8});
  check_error<InputError>([] { script_of("Hi", {.clip = clip_of(2027)}); }, {"too long", "2039"});
}

TEST_CASE("long text is cut between sentences, and a very long sentence between words") {
  using Texts = std::vector<std::string>;
  const auto pieces = [](const std::string& text) {
    Texts texts;
    for (const maya3::Piece& piece : script_of(text, {"A"}, {"en"}).pieces) {
      CHECK(spelled(piece.ids) == "<|lang:en|>{A}: " + piece.text + "<|audio|>");
      texts.push_back(piece.text);
    }
    return texts;
  };
  const auto words = [](int count) { return repeated("word ", count - 1) + "word"; };  // 5 * count - 1 characters.
  // In English, 250 frames are 336 characters and 325 are 437.
  CHECK(pieces(words(33) + ".\n" + words(34)) == Texts{words(33) + ".\n" + words(34)});
  for (const std::string mark : {".", "!", "?", ";", "।", "॥"}) {
    const std::string sentence = words(33) + mark;
    CHECK(pieces(repeated(sentence + " \n", 3)) == Texts{sentence + " " + sentence, sentence});
  }
  CHECK(pieces(words(33) + ". " + words(34) + ".").size() == 1);
  CHECK(pieces(words(33) + ". " + words(34) + "..").size() == 2);
  CHECK(pieces(words(40) + ", 3.5 " + words(40)).size() == 1);
  CHECK(pieces("Hi. " + words(87) + "...") == Texts{"Hi.", words(87) + "..."});
  CHECK(pieces("Hi. " + words(87) + "....") == Texts{"Hi.", words(67), words(20) + "...."});
  CHECK(pieces(repeated("a", 500)).size() == 1);
}

TEST_CASE("tags, fillers and changes of speaker are unguarded") {
  const auto ranges = [](std::string_view text) {
    std::vector<Index> ends;
    for (const maya3::Piece& piece : script_of(text).pieces) {
      for (const maya3::FrameRange& range : piece.unguarded) ends.insert(ends.end(), {range.first, range.end});
    }
    return ends;
  };
  CHECK(ranges("A drum, a list: none.").empty());
  CHECK(ranges("[laughs] Yes") == std::vector<Index>{0, 50});
  CHECK(ranges("Hmm, yes") == std::vector<Index>{0, 31});
  CHECK(ranges("Yes. Ravi: no") == std::vector<Index>{27, 88});  // "Yes." takes 3.41 s.
}

}  // namespace
}  // namespace lamina::test
