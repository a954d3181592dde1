#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <lamina/models/speechllm/prompt.hpp>
#include <lamina/text/tokenizer.hpp>

#include "support/files.hpp"

namespace lamina::test {
namespace {

TEST_CASE("SpeechLLM's prompt is three strings, each tokenized apart") {
  CHECK(SpeechPromptFormat::asking_for() == "Give me the following information about the audio [Transcript]");
  CHECK(SpeechPromptFormat::asking_for({"Age", "Accent"}).ends_with(" audio [Age, Accent]"));
  // The ids are those of Python's tokenizers. Each string gets Llama 2's leading space, 56, and none a first <s>, 1.
  const SpeechPrompt prompt = SpeechPromptFormat{}.encode(text::Tokenizer(fixture("text/llama2")), "Hi");
  CHECK(prompt.before == std::vector<TokenId>{56, 20, 34, 91,  37, 40, 25, 39,  30, 35, 34, 135, 19, 30, 95,
                                              20, 34, 36, 171, 16, 56, 3,  347, 38, 36, 27, 27,  25, 29, 349});
  CHECK(prompt.after ==
        std::vector<TokenId>{56, 347, 334, 38, 36, 27, 27, 25, 29, 349, 95, 366, 171, 36, 171, 16, 56, 3, 1});
  CHECK(prompt.size() == 49);
}

doctest::skip needs_published_tokenizer() {
  const bool absent = std::getenv("LAMINA_SHARED") == nullptr;
  if (absent) std::puts("skipped: the prompt's published ids, as LAMINA_SHARED names no folder with tokenizers/llama2");
  return {absent};
}

TEST_CASE("SpeechLLM's prompt has the published ids with Llama 2's tokenizer" * needs_published_tokenizer()) {
  const text::Tokenizer tokenizer(std::filesystem::path(std::getenv("LAMINA_SHARED")) / "tokenizers/llama2");
  const SpeechPrompt prompt = SpeechPromptFormat{}.encode(tokenizer);
  CHECK(prompt.before == std::vector<TokenId>{2799, 4080, 29901, 13,    29954, 573,   592,  278,   1494,
                                              2472, 1048, 278,   10348, 518,   4300,  924,  29962, 13,
                                              13,   4290, 29901, 29871, 13,    29966, 5965, 5309,  29958});
  CHECK(prompt.after == std::vector<TokenId>{1533, 5965, 5309, 29958, 13, 13, 6466, 29901, 29871, 13, 1});
}

}  // namespace
}  // namespace lamina::test
