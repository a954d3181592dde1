#pragma once

#include <filesystem>
#include <string_view>

#include <lamina/pipelines/detail/open_tokenizer.hpp>
#include <lamina/pipelines/detail/sentence_modules.hpp>
#include <lamina/pipelines/whisper/detail/settings.hpp>

#include "../support/files.hpp"

namespace lamina::test {

/// A list is a modules.json. Anything else is a module's config, or by its length Whisper's generation config.
inline void fuzz_pipeline_settings(std::string_view input) {
  static const TempFolder folder;
  const bool listed = input.starts_with('[');
  std::filesystem::create_directories(folder / "p");
  write_file(folder / "modules.json",
             listed ? input : R"([{"path": "", "type": ".Transformer"}, {"path": "p", "type": ".Pooling"}])");
  for (const char* name :
       {"p/config.json", "sentence_bert_config.json", "config_sentence_transformers.json", "generation_config.json"}) {
    write_file(folder / name, listed ? "{}" : input);
  }
  if (listed || input.size() % 2 == 0) return void(detail::SentenceModules::read(folder.path()));
  write_file(folder / "config.json", "{}");
  write_file(folder / "tokenizer.json", R"({"model": {"type": "BPE", "merges": [], "vocab": {"<|endoftext|>": 0,
      "<|startoftranscript|>": 1, "<|en|>": 2, "<|translate|>": 3, "<|transcribe|>": 4, "<|notimestamps|>": 5}}})");
  const detail::whisper::Settings settings(folder.path(), {.vocab_size = 9}, *detail::open_tokenizer(folder.path()), "",
                                           {});
  float logits[9] = {};
  settings.rules.choose(logits, {}, true);
}

}  // namespace lamina::test
