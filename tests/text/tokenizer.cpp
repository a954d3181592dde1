#include <ctime>
#include <filesystem>
#include <future>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include <lamina/text/detail/pre_tokenizer.hpp>
#include <lamina/text/stream_decoder.hpp>
#include <lamina/text/tokenizer.hpp>

#include "support/damage.hpp"
#include "support/errors.hpp"
#include "text/cases.hpp"

using namespace lamina;
using namespace lamina::test;
using text::StreamDecoder;
using text::Tokenizer;

namespace {

std::string repeat(std::string_view unit, int count) {
  std::string text;
  for (int at = 0; at < count; ++at) text += unit;
  return text;
}

}  // namespace

TEST_CASE("ids and decoded text equal those of tokenizers and tiktoken") {
  for (const std::string name :
       {"smollm", "llama3", "qwen", "llama2", "mistral", "flags", "metaspace", "unigram", "glm4"}) {
    const Tokenizer tokenizer(text_fixture(name));
    StreamDecoder stream(tokenizer);  // Shared by the texts, since finish() must reset it.
    const Json cases = text_cases(name);
    REQUIRE(!cases["texts"].empty());
    for (const Json& sample : cases["texts"]) {
      const std::string text = sample["text"];
      const Ids ids = sample["ids"];
      INFO(name, ": ", text);
      CHECK(tokenizer.encode(text) == ids);
      CHECK(tokenizer.decode(ids) == sample["decoded"].get<std::string>());
      CHECK(tokenizer.decode(ids, {.skip_special_tokens = false}) == sample["verbatim"].get<std::string>());
      if (sample.contains("plain"))
        CHECK(tokenizer.encode(text, {.parse_special_tokens = false}) == sample["plain"].get<Ids>());
      std::string streamed;
      for (const TokenId id : ids) streamed += stream.push(id);
      CHECK(streamed + stream.finish() == sample["decoded"].get<std::string>());
    }
    CHECK(tokenizer.encode("Hello", {.add_special_tokens = true}) == cases["wrapped"].get<Ids>());
  }
}

TEST_CASE("a split treats its delimiters as tokenizers documents") {
  using text::detail::Delimiter;
  const auto words = [](Delimiter delimiter, bool invert = false) {
    constexpr std::string_view text = "a-b--c";
    std::string joined;
    for (const auto word : text::detail::split(text, {"-", "test"}, delimiter, invert))
      joined.append(word.of(text)) += '|';
    return joined;
  };
  CHECK(words(Delimiter::isolated) == "a|-|b|-|-|c|");
  CHECK(words(Delimiter::removed) == "a|b|c|");
  CHECK(words(Delimiter::removed, true) == "-|-|-|");
  CHECK(words(Delimiter::merged_with_previous) == "a-|b-|-|c|");
  CHECK(words(Delimiter::merged_with_next) == "a|-b|-|-c|");
  CHECK(words(Delimiter::contiguous) == "a|-|b|--|c|");
}

TEST_CASE("a special token that is also a unigram piece is out of plain text's reach") {
  const Tokenizer tokenizer(text_fixture("unigram"));
  CHECK(tokenizer.decode(tokenizer.encode("a</s>", {.parse_special_tokens = false})) == "a</s>");
}

TEST_CASE("a stream holds back a character until it is whole") {
  const Tokenizer tokenizer(text_fixture("llama2"));
  StreamDecoder stream(tokenizer);
  const auto push = [&](const std::string& hex) { return stream.push(*tokenizer.find("<0x" + hex + ">")); };
  for (const char* hex : {"F0", "9F", "98"}) CHECK(push(hex).empty());
  CHECK(push("80") == "😀");
  CHECK(push("E4").empty());
  CHECK(push("41") == "\uFFFDA");
  CHECK(push("FF") == "\uFFFD");
  CHECK(push("E4").empty());
  CHECK(push("BD").empty());
  CHECK(stream.finish() == "\uFFFD");
  CHECK(stream.finish().empty());
}

TEST_CASE("a copy of a stream carries on by itself") {
  const Tokenizer tokenizer(text_fixture("llama2"));
  StreamDecoder stream(tokenizer);
  CHECK(stream.push(*tokenizer.find("<0xC3>")).empty());
  StreamDecoder copy = stream;
  CHECK(stream.push(*tokenizer.find("<0xA9>")) == "é");
  CHECK(copy.push(*tokenizer.find("<0xB6>")) == "ö");
}

TEST_CASE("padding ids decode to nothing, and negative ids are refused") {
  const Tokenizer tokenizer(text_fixture("glm4"));
  const auto size = static_cast<TokenId>(tokenizer.size());
  CHECK(tokenizer.find("<|observation|>") == size - 1);
  CHECK(!tokenizer.find("<|absent|>"));
  CHECK(tokenizer.decode(Ids{size, *tokenizer.find("a"), size + 1000}, {.skip_special_tokens = false}) == "a");
  check_error<InputError>([&] { tokenizer.decode(Ids{-3}); }, {"-3"});
}

TEST_CASE("the bytes of tokens are what they add in the middle of a text") {
  for (const std::string name :
       {"smollm", "qwen", "glm4", "llama2", "mistral", "metaspace", "unigram", "folders/word-piece.json"}) {
    INFO(name);
    const Tokenizer tokenizer(text_fixture(name));
    const Ids ids = tokenizer.encode("the then others é 你好 😀");
    std::string text = tokenizer.decode(Ids{ids.front()});
    for (const TokenId id : std::span(ids).subspan(1)) text += tokenizer.bytes(id);
    CHECK(text.starts_with("the then others"));
    CHECK(text == tokenizer.decode(ids));
    CHECK(tokenizer.bytes(static_cast<TokenId>(tokenizer.size())).empty());
  }
}

TEST_CASE("a token's bytes keep its space and may be part of a character, and a special token has none") {
  const auto bytes = [](const std::string& name, std::string_view token) {
    const Tokenizer tokenizer(text_fixture(name));
    return tokenizer.bytes(tokenizer.find(token).value());
  };
  CHECK(bytes("qwen", "Ġ") == " ");
  CHECK(bytes("qwen", "ä") == "\xE4");
  CHECK(bytes("qwen", "<|im_end|>").empty());
  CHECK(bytes("llama2", "▁") == " ");
  CHECK(bytes("llama2", "<0xE4>") == "\xE4");
  CHECK(bytes("llama2", "</s>").empty());
  CHECK(bytes("metaspace", "▁") == " ");
  CHECK(bytes("folders/word-piece.json", "e") == " e");
  CHECK(bytes("folders/word-piece.json", "##e") == "e");
  CHECK(bytes("folders/word-piece.json", "[SEP]").empty());
  check_error<InputError>([] { Tokenizer(text_fixture("qwen")).bytes(-3); }, {"-3"});
}

TEST_CASE("invalid UTF-8 is refused with its offset") {
  const Tokenizer tokenizer(text_fixture("qwen"));
  for (const std::string bad :
       {"\xFF", "\x80", "\xC0\xAF", "\xE0\x80\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE4\xBD"}) {
    check_error<InputError>([&] { tokenizer.encode("é" + bad); }, {"UTF-8", "offset 2"});
  }
}

TEST_CASE("the start and end tokens come from the config, the token map, or their usual spellings") {
  const TokenizerCopy copy("llama2");
  copy.set("tokenizer_config.json", "/eos_token", {{"content", "<unk>"}});
  copy.set("tokenizer_config.json", "/bos_token", nullptr);
  CHECK(Tokenizer(copy / "tokenizer.json").eos() == 0);
  CHECK(!Tokenizer(copy.path()).bos());
  std::filesystem::remove(copy / "tokenizer_config.json");
  CHECK(Tokenizer(copy.path()).bos() == 1);
  CHECK(Tokenizer(copy.path()).eos() == 2);
  write_file(copy / "special_tokens_map.json", R"({"eos_token": "<s>"})");
  CHECK(Tokenizer(copy.path()).eos() == 1);
}

TEST_CASE("a token that only the config lists takes the next id, as in transformers") {
  const TokenizerCopy copy("qwen");
  const auto next = static_cast<TokenId>(Tokenizer(copy.path()).size());
  copy.set("tokenizer_config.json", "/added_tokens_decoder", {{"900", {{"content", "<new>"}, {"special", true}}}});
  CHECK(Tokenizer(copy.path()).encode("<new>") == Ids{next});
}

TEST_CASE("a tokenizer.json that is wrong or not implemented is refused by field") {
  const auto refused = [](const char* pointer, std::string_view value, std::initializer_list<std::string_view> words) {
    const TokenizerCopy copy("llama3");
    copy.set("tokenizer.json", pointer, Json::parse(value));
    check_error<ConfigError>([&] { return Tokenizer(copy.path()); }, words);
  };
  refused("", "[]", {"tokenizer.json", "an object"});
  refused("/model/type", R"("WordLevel")", {"tokenizer.json", "model.type", "WordLevel"});
  refused("/model/dropout", "0.1", {"model.dropout", "not implemented"});
  refused("/model/end_of_word_suffix", R"("</w>")", {"model.end_of_word_suffix"});
  refused("/model/unk_token", R"("<absent>")", {"model.unk_token", "<absent>"});
  refused("/model/vocab/a", "-1", {"model.vocab.a", "-1"});
  refused("/model/vocab/a", "4000000000", {"model.vocab.a", "4000000000"});
  refused("/model/merges/3", R"("zz qq")", {"model.merges[3]", "zz qq"});
  refused("/model/merges/3", R"(["a"])", {"model.merges[3][1]"});
  refused("/added_tokens/0/content", R"("")", {"added_tokens[0].content"});
  refused("/normalizer", R"({"type": "Lowercase"})", {"normalizer.type", "Lowercase"});
  refused("/pre_tokenizer/pretokenizers/1/type", R"("Whitespace")", {"pretokenizers[1].type", "Whitespace"});
  refused("/pre_tokenizer/pretokenizers/0/behavior", R"("Other")", {"behavior", "Other"});
  refused("/pre_tokenizer/pretokenizers/0/pattern/Regex", R"("(a")", {"pattern.Regex", "parenthesis"});
  refused("/pre_tokenizer/pretokenizers/0/pattern/Regex", R"("[a[b]]")", {"pattern.Regex", "nested"});
  refused("/decoder/type", R"("CTC")", {"decoder.type", "CTC"});
  refused("/decoder/type", R"("Strip")", {"decoder.type", "Strip", "place"});
  refused("/post_processor/type", R"("OwnProcessing")", {"post_processor.type", "OwnProcessing"});
}

TEST_CASE("a tokenizer.json with random damage works or is refused") {
  const TokenizerCopy copy("llama3");
  const auto read = [&](const std::string& file) {
    write_file(copy / "tokenizer.json", file);
    const Tokenizer tokenizer(copy.path());
    CHECK_FALSE(tokenizer.decode(tokenizer.encode("the river, 你好 123")).empty());
  };
  check_random_damage(read_file(copy / "tokenizer.json"), 100, read, 3000);
}

TEST_CASE("a Precompiled normalizer may have no rules, but not damaged ones") {
  const TokenizerCopy copy("unigram");
  const Ids ids = Tokenizer(copy.path()).encode("the river");
  copy.set("tokenizer.json", "/normalizer", {{"type", "Precompiled"}});
  CHECK(Tokenizer(copy.path()).encode("the river") == ids);
  copy.set("tokenizer.json", "/normalizer/precompiled_charsmap", "CAAAAHg=");
  check_error<FileError>([&] { return Tokenizer(copy.path()); }, {"normalizer.precompiled_charsmap", "damaged"});
}

TEST_CASE("a missing or damaged tokenizer.model is named") {
  const TokenizerCopy copy("glm4");
  const auto load = [&] { return Tokenizer(copy.path()); };
  copy.set("tokenizer_config.json", "/tokenizer_class", "QWenTokenizer");
  check_error<ConfigError>(load, {"tokenizer_config.json", "tokenizer_class", "QWenTokenizer"});
  write_file(copy / "tokenizer.model", "IQ== 0\r\nIg== x\n");
  check_error<FileError>(load, {"tokenizer.model", "line 2"});
  write_file(copy / "tokenizer.model", "IQ== 0\n");
  check_error<FileError>(load, {"tokenizer.model", "cut short"});
  write_file(copy / "tokenizer.model", "version https://git-lfs.github.com/spec/v1\n");
  check_error<FileError>(load, {"git lfs pull"});
  write_file(copy / "tokenizer.model", "\n\x0E\n\x05<unk>");
  check_error<FileError>(load, {"tokenizer.model", "cut short"});
  std::filesystem::remove(copy / "tokenizer.model");
  check_error<FileError>(load, {"neither tokenizer.json nor tokenizer.model"});
}

TEST_CASE("a pattern may outgrow the JIT stack, but not run away") {
  const std::string word(100'000, 'a');
  CHECK(text::detail::Regex("(a|bc)+", "test").find_all(word).at(0).end == word.size());
  check_error<InputError>([&] { text::detail::Regex("(a|aa)+$", "origin").find_all(word.substr(0, 80) + "b"); },
                          {"origin", "limit"});
}

TEST_CASE("time is near linear in one long word or run") {
  for (const std::string name : {"qwen", "llama2", "unigram", "glm4"}) {
    const Tokenizer tokenizer(text_fixture(name));
    for (const std::string unit : {"a", " ", "\n ", "你", "\u0301\u0323", "a "}) {
      const auto cost = [&](int size, int runs) {
        const std::string text = repeat(unit, size) + "x";
        const std::clock_t start = std::clock();  // Processor time, so that a busy machine does not count.
        for (int run = 0; run < runs; ++run) tokenizer.encode(text);
        return std::clock() - start;
      };
      INFO(name, ": ", unit);
      CHECK(cost(40'000, 1) < 8 * cost(400, 100) + CLOCKS_PER_SEC / 50);  // Quadratic time would be 100 times.
    }
  }
}

TEST_CASE("threads share a tokenizer") {
  const Tokenizer tokenizer(text_fixture("qwen"));
  const auto round_trip = [&](const std::string& text) { return tokenizer.decode(tokenizer.encode(text)) == text; };
  auto other = std::async(std::launch::async, round_trip, repeat("the 你好 12\n", 5000));
  CHECK(round_trip(repeat("Привет,  river ", 5000)));
  CHECK(other.get());
}
