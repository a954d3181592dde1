#include <cstdlib>

#include <doctest/doctest.h>

#include <lamina/models/speechllm/prompt.hpp>
#include <lamina/text/tokenizer.hpp>

namespace lamina::test {
namespace {

std::filesystem::path llama2_tokenizer() {
  const char* root = std::getenv("LAMINA_SHARED");
  return root == nullptr ? "" : std::filesystem::path(root) / "tokenizers/llama2";
}

TEST_CASE("the prompt's ids with Llama 2's tokenizer") {
  if (!is_directory(llama2_tokenizer())) {
    MESSAGE("skipped: $LAMINA_SHARED/tokenizers/llama2 is absent");
    return;
  }
  const SpeechPrompt prompt = SpeechPromptFormat{}.encode(text::Tokenizer(llama2_tokenizer()));
  CHECK(prompt.before == std::vector<TokenId>{2799, 4080, 29901, 13,    29954, 573,   592,  278,   1494,
                                              2472, 1048, 278,   10348, 518,   4300,  924,  29962, 13,
                                              13,   4290, 29901, 29871, 13,    29966, 5965, 5309,  29958});
  CHECK(prompt.after == std::vector<TokenId>{1533, 5965, 5309, 29958, 13, 13, 6466, 29901, 29871, 13, 1});
}

}  // namespace
}  // namespace lamina::test
