// Vocabularies in the layouts other than a whole tokenizer.json. fixtures/text/make_folders.py records the answers.
#include <filesystem>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include <lamina/checkpoint/detail/tokenizer_files.hpp>
#include <lamina/pipelines/wav2vec2/vocabulary.hpp>
#include <lamina/text/detail/piece_file.hpp>
#include <lamina/text/stream_decoder.hpp>
#include <lamina/text/tokenizer.hpp>

#include "support/damage.hpp"
#include "support/errors.hpp"
#include "text/cases.hpp"

namespace lamina::test {
namespace {

using namespace std::string_literals;

const Json& folder_cases() {
  static const Json cases = text_cases("folders");
  return cases;
}

/// The files of one case.
struct CaseFolder : TempFolder {
  explicit CaseFolder(const std::string& name, const char* kind = "text") {
    for (const auto& [file, content] : detail::members_of(folder_cases().at(kind).at(name).at("files"))) {
      const bool stored = content.is_string();
      write_file(*this / file,
                 stored ? read_file(text_fixture("folders") / content.get<std::string>()) : content.dump());
    }
  }

  text::Tokenizer open() const { return text::Tokenizer(path()); }

  template <class Fault>
  void refuses(std::string_view file, std::string_view content, std::initializer_list<std::string_view> words) const {
    write_file(*this / file, content);
    check_error<Fault>([&] { open(); }, words);
  }
};

TEST_CASE("each layout gives the ids and text of transformers, and a bare file those of sentencepiece") {
  REQUIRE(folder_cases()["text"].size() > 30);
  for (const auto& [name, expected] : detail::members_of(folder_cases()["text"])) {
    const std::string& label = name;
    const text::Tokenizer tokenizer = CaseFolder(name).open();
    text::StreamDecoder stream(tokenizer);
    std::size_t at = 0;
    for (const std::string sample : folder_cases()["texts"]) {
      INFO(label, ": ", sample);
      const Json& result = expected["results"].at(at++);
      const Ids ids = result[0];
      CHECK(tokenizer.encode(sample) == ids);
      CHECK(tokenizer.decode(ids, {.skip_special_tokens = false}) == result[2].get<std::string>());
      std::string streamed;
      for (const TokenId id : ids) streamed += stream.push(id);
      CHECK(streamed + stream.finish() == result[1].get<std::string>());
    }
    INFO(label);
    CHECK(tokenizer.encode("a", {.add_special_tokens = true}) == expected["wrapped"].get<Ids>());
    if (!expected["eos"].is_null()) CHECK(tokenizer.eos() == expected["eos"].get<TokenId>());
  }
}

TEST_CASE("text that spells a control piece or an added special token can stay text") {
  for (const char* name : {"llama, older files", "mistral", "qwen2", "added tokens", "numbered tokens"}) {
    const text::Tokenizer tokenizer = CaseFolder(name).open();
    const std::string sample = name == "qwen2"s || name == "added tokens"s ? "a<end>b" : "a</s><ctl><|endoftext|>b";
    CHECK(tokenizer.decode(tokenizer.encode(sample)) != sample);
    CHECK(tokenizer.decode(tokenizer.encode(sample, {.parse_special_tokens = false})) == sample);
  }
  const text::Tokenizer padded = CaseFolder("numbered tokens").open();
  CHECK(padded.encode("!", {.parse_special_tokens = false}) == Ids{*padded.find("!")});
}

TEST_CASE("a vocabulary under any of its names is a tokenizer, and settings alone are none") {
  const CaseFolder folder("bare unigram");
  const Ids ids = folder.open().encode(" the <s> river");
  std::filesystem::rename(folder / "tokenizer.model", folder / "tokenizer_spm_32k_3.model");
  write_file(folder / "config.json", R"({"model_type": "moshi"})");
  CHECK(folder.open().encode(" the <s> river") == ids);
  CHECK(detail::has_tokenizer(folder.path()));
  std::filesystem::rename(folder / "tokenizer_spm_32k_3.model", folder / "other.model");
  CHECK(text::Tokenizer(folder / "other.model").encode(" the <s> river") == ids);
  write_file(folder / "tokenizer_config.json", "{}");
  CHECK_FALSE(detail::has_tokenizer(folder.path()));
}

TEST_CASE("a class that is not implemented, or does not suit the file, is refused by name") {
  const CaseFolder pieces("bare bpe"), merges("gpt2");
  pieces.refuses<ConfigError>("config.json", R"({"model_type": "albert"})", {"model_type", "albert", "LlamaTokenizer"});
  pieces.refuses<ConfigError>("tokenizer_config.json", R"({"tokenizer_class": "ChatGLMTokenizer"})",
                              {"tokenizer_config.json", "ChatGLMTokenizer"});
  pieces.refuses<ConfigError>("tokenizer_config.json", R"({"tokenizer_class": "T5Tokenizer"})", {"BPE", "T5Tokenizer"});
  merges.refuses<ConfigError>("config.json", "{}", {"tokenizer_class", "not set", "GPT2Tokenizer"});
  merges.refuses<ConfigError>("config.json", R"({"tokenizer_class": "CLIPTokenizer"})",
                              {"config.json", "CLIPTokenizer"});
}

TEST_CASE("a SentencePiece file that is damaged, too large or not implemented is refused") {
  const CaseFolder folder("bare bpe");
  const std::string file = "tokenizer.model", whole = read_file(folder / file);
  folder.refuses<FileError>(file, whole.substr(0, whole.size() - 1), {file, "cut short"});
  folder.refuses<FileError>(file, whole.substr(0, 2 + whole[1]), {"trainer_spec", "cut short"});
  // A field that comes again adds to the message, or overrides what it said.
  folder.refuses<ConfigError>(file, whole + "\x12\x02\x18\x04", {"model_type", "CHAR"});
  folder.refuses<ConfigError>(file, whole + "\x2A\x03\x12\x01x", {"denormalizer_spec"});
  folder.refuses<ConfigError>(file, whole + "\n\x05\n\x01x\x18\x05", {"UNUSED"});
  folder.refuses<FileError>(file, whole + "\n\x03\n\x01\xFF", {"piece", "UTF-8"});
  folder.refuses<FileError>(file, whole + "\n\x08\n\x01x\x15\xFF\xFF\xFF\xFF", {"score", "finite"});
  folder.refuses<FileError>(file, whole + "\n\xC4\x3E\n\xC1\x3E" + std::string(8001, 'x'), {"8000 bytes"});
  folder.refuses<FileError>(file, whole + "\x1A\x07\x12\x05\x08\0\0\0x"s, {"normalisation rules"});
  std::filesystem::resize_file(folder / file, text::detail::PieceFile::kMaxBytes + 1);
  check_error<FileError>([&] { folder.open(); }, {"64 MiB"});
}

TEST_CASE("a SentencePiece file with random damage works or is refused") {
  const CaseFolder folder("bare unigram-rules");
  const auto read = [&](const std::string& file) {
    write_file(folder / "tokenizer.model", file);
    CHECK_FALSE(folder.open().encode("the river \uFB01 你好").empty());
  };
  check_random_damage(read_file(folder / "tokenizer.model"), 100, read, 2500);
}

TEST_CASE("merges.txt reads the same however it was saved, and a bad line is named") {
  const CaseFolder folder("gpt2");
  const std::string clean = read_file(folder / "merges.txt"), sample = "the other river runs in the winter";
  const Ids ids = folder.open().encode(sample);
  for (const std::string& saved :
       {"\xEF\xBB\xBF" + detail::replace_all(clean, "\n", "\r\n") + "\r\n", detail::replace_all(clean, "\n", "\r"),
        std::string(detail::trim(std::string_view(clean).substr(clean.find('\n'))))}) {
    write_file(folder / "merges.txt", saved);
    CHECK(folder.open().encode(sample) == ids);
  }
  folder.refuses<FileError>("merges.txt", "#version: 0.2\nq z\n", {"merges.txt", "line 2"});
  folder.refuses<FileError>("merges.txt", "version https://git-lfs.github.com/spec/v1\n", {"git lfs pull"});
  std::filesystem::resize_file(folder / "merges.txt", (64 << 20) + 1);
  check_error<FileError>([&] { folder.open(); }, {"64 MiB"});
  std::filesystem::remove(folder / "merges.txt");
  check_error<FileError>([&] { folder.open(); }, {"merges.txt", "cannot open"});
}

TEST_CASE("CTC text is the tokenizer's decode, whole or frame by frame") {
  REQUIRE(folder_cases()["ctc"].size() > 5);
  for (const auto& [name, expected] : detail::members_of(folder_cases()["ctc"])) {
    const std::string& label = name;
    INFO(label);
    detail::CtcSpeller speller(CtcVocabulary::read(CaseFolder(name, "ctc").path()), 1);
    for (const Json& result : expected["results"]) {
      const Ids ids = result[0];
      CHECK(speller.push(ids, true) == result[1].get<std::string>());
      std::string streamed;
      for (const TokenId& id : ids) streamed += speller.push({&id, 1}, false);
      CHECK(streamed + speller.push({}, true) == result[1].get<std::string>());
    }
  }
}

TEST_CASE("a CTC vocabulary takes its own delimiter, and the model's blank if it has none") {
  const TempFolder folder;
  write_file(folder / "vocab.json", R"({"É": 0, "/": 1, "_": 2})");
  write_file(folder / "tokenizer_config.json", R"({"word_delimiter_token": "/", "do_lower_case": true})");
  const CtcVocabulary vocabulary = CtcVocabulary::read(folder.path());
  CHECK(vocabulary[0] == "é");
  CHECK(vocabulary[1] == " ");
  CHECK(detail::CtcSpeller(vocabulary, 2).push(Ids{1, 0, 0, 2, 0, 1, 0, 1}, true) == "éé é");
  write_file(folder / "tokenizer_config.json", R"({"target_lang": "fra"})");
  check_error<ConfigError>([&] { CtcVocabulary::read(folder.path()); }, {"target_lang", "fra"});
  write_file(folder / "tokenizer_config.json", R"({"tokenizer_class": "BertTokenizer"})");
  check_error<ConfigError>([&] { CtcVocabulary::read(folder.path()); }, {"tokenizer_class", "BertTokenizer"});
}

}  // namespace
}  // namespace lamina::test
